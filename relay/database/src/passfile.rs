//! Reads psql's file of passwords.

/// The password from the first line of a `.pgpass` file that matches host, port, database and user.
pub fn password_from(passfile: &str, wanted: [&str; 4]) -> Option<String> {
    passfile
        .lines()
        .filter(|line| !line.starts_with('#'))
        .find_map(|line| {
            let (mut fields, mut chars) = (vec![String::new()], line.chars());
            while let Some(c) = chars.next() {
                match c {
                    ':' => fields.push(String::new()),
                    '\\' => fields.last_mut()?.extend(chars.next()),
                    c => fields.last_mut()?.push(c),
                }
            }
            fields
                .iter()
                .zip(wanted)
                .all(|(field, value)| field == "*" || field == value)
                .then(|| fields.get(4).cloned())?
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_first_matching_password() {
        let file = "# a:b\nother:*:*:*:no\ndb:5432:*:me:a\\:b\n*:*:*:*:late";
        assert_eq!(
            password_from(file, ["db", "5432", "shop", "me"]).as_deref(),
            Some("a:b")
        );
    }
}
