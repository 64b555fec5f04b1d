//! A TCP proxy that injects network faults.

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Link {
    Up,
    /// Connections are not closed, but nothing ever passes through them again.
    Silent,
    /// Requests pass, but their answers are lost. The connections close when the state changes.
    OneWay,
    /// Connections are closed, and new ones refused.
    Cut,
}

pub struct Proxy {
    pub port: u16,
    target: u16,
    link: watch::Sender<Link>,
    _server: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(target: u16) -> Self {
        let (port, link) = (super::free_port(), watch::Sender::new(Link::Up));
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let server = tokio::spawn(serve(listener, port, target, link.subscribe()));
        Proxy {
            port,
            target,
            link,
            _server: AbortOnDropHandle::new(server),
        }
    }

    /// Rewrites the URL so that it leads through this proxy.
    pub fn reroute(&self, url: &str) -> String {
        url.replace(&format!(":{}/", self.target), &format!(":{}/", self.port))
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn serve(mut listener: TcpListener, port: u16, target: u16, mut link: watch::Receiver<Link>) {
    loop {
        let state = link.clone();
        tokio::select! {
            Ok((client, _)) = listener.accept() => drop(tokio::spawn(forward(client, target, state))),
            () = reaches(&mut link, |link| link == Link::Cut) => {
                drop(listener);
                reaches(&mut link, |link| link != Link::Cut).await;
                listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
            }
        }
    }
}

async fn reaches(link: &mut watch::Receiver<Link>, state: impl Fn(Link) -> bool) {
    _ = link.wait_for(|link| state(*link)).await;
}

async fn forward(
    mut client: TcpStream,
    target: u16,
    mut link: watch::Receiver<Link>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        () = reaches(&mut link, |link| link != Link::Up) => {}
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return Ok(()),
    }
    if *link.borrow() == Link::OneWay {
        tokio::select! {
            () = reaches(&mut link, |link| link != Link::OneWay) => {}
            _ = tokio::io::copy(&mut client, &mut server) => {}
        }
        return Ok(());
    }
    _ = tokio::time::timeout(
        super::PATIENCE / 3,
        reaches(&mut link, |link| link == Link::Cut),
    )
    .await;
    Ok(())
}
