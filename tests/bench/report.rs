//! Medians, spreads and ratios, as Markdown and as a chart.

use std::fmt::Write;
use std::path::Path;

struct Row {
    title: &'static str,
    /// In the order of the first round. The first is the one that the others are compared with.
    contenders: Vec<(String, Vec<f64>)>,
}

#[derive(Default)]
pub struct Report(Vec<Row>);

fn median(sorted: &[f64]) -> f64 {
    (sorted[sorted.len() / 2] + sorted[(sorted.len() - 1) / 2]) / 2.0
}

fn figure(value: f64) -> String {
    match value {
        1000.0.. => format!(
            "{},{:03}",
            value.round() as u64 / 1000,
            value.round() as u64 % 1000
        ),
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

impl Report {
    pub fn add(&mut self, title: &'static str, contender: &str, value: f64) {
        eprintln!("{title}: {contender} {}", figure(value));
        if !self.0.iter().any(|row| row.title == title) {
            self.0.push(Row {
                title,
                contenders: Vec::new(),
            });
        }
        let contenders = &mut self
            .0
            .iter_mut()
            .find(|row| row.title == title)
            .unwrap()
            .contenders;
        match contenders.iter_mut().find(|(name, _)| name == contender) {
            Some((_, values)) => {
                values.insert(values.partition_point(|other| *other < value), value)
            }
            None => contenders.push((contender.into(), vec![value])),
        }
    }

    pub fn write(&self, folder: &Path) {
        let markdown = self.markdown();
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("results.md"), &markdown).unwrap();
        std::fs::write(folder.join("performance.svg"), self.chart()).unwrap();
        println!(
            "\n{markdown}\nWritten to {}, with a chart.",
            folder.display()
        );
    }

    fn markdown(&self) -> String {
        let mut text = String::from(
            "| Work | Contender | Median | Lowest to highest | First ÷ this |\n| --- | --- | ---: | ---: | ---: |\n",
        );
        for row in &self.0 {
            for (n, (name, values)) in row.contenders.iter().enumerate() {
                let ratio = median(&row.contenders[0].1) / median(values);
                let ratio = if n > 0 && ratio.is_finite() {
                    format!("{ratio:.2}")
                } else {
                    String::new()
                };
                let (title, [middle, low, high]) = (
                    if n == 0 { row.title } else { "" },
                    [median(values), values[0], values[values.len() - 1]].map(figure),
                );
                writeln!(
                    text,
                    "| {title} | {name} | {middle} | {low} to {high} | {ratio} |"
                )
                .unwrap();
            }
        }
        text
    }

    /// Bars for the rows in which a peer takes part.
    fn chart(&self) -> String {
        let (mut body, mut y) = (String::new(), 0);
        for row in self.0.iter().filter(|row| {
            row.contenders
                .iter()
                .any(|(name, _)| name == "hand-written")
        }) {
            y += 34;
            writeln!(
                body,
                r#"<text x="12" y="{y}" font-weight="bold">{}</text>"#,
                row.title
            )
            .unwrap();
            let most = row
                .contenders
                .iter()
                .map(|(_, values)| median(values))
                .fold(0.0, f64::max);
            for (name, values) in &row.contenders {
                y += 21;
                let (width, colour) = (
                    median(values) / most * 440.0,
                    if name.starts_with("outbox") {
                        "#1f6feb"
                    } else {
                        "#9aa4b1"
                    },
                );
                writeln!(
                    body,
                    r#"<text x="180" y="{y}" text-anchor="end">{name}</text><rect x="190" y="{}" width="{width:.0}" height="15" fill="{colour}"/><text x="{:.0}" y="{y}">{}</text>"#,
                    y - 12,
                    196.0 + width,
                    figure(median(values))
                )
                .unwrap();
            }
        }
        let size = format!(r#"width="720" height="{}""#, y + 20);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"sans-serif\" font-size=\"13\">\n<rect {size} fill=\"white\"/>\n{body}</svg>\n"
        )
    }
}
