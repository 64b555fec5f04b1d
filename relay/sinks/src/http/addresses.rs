//! Which addresses a customer's URL may lead to.
//!
//! A customer could name a host of our own network, and have the relay call it. Checking the URL is
//! not enough, since a name may resolve to another address at each look-up. So the rule is applied
//! to the very address that is then connected to.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper::Uri;
use ipnet::IpNet;
use tower_service::Service;

use super::connector::Cause;

/// IANA's special-purpose ranges that are not globally reachable, and multicast.
const NOT_PUBLIC: [&str; 20] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    // Azure serves each machine's own platform services on this address.
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "224.0.0.0/3",
    // Teredo and 6to4, in this range and the next, lead to an IPv4 address of the caller's choice.
    "2001::/23",
    "2002::/16",
    "2001:db8::/32",
    "3ffe::/16",
    "3fff::/20",
];

/// The IPv4 address that an IPv6 address stands for, if it is mapped or belongs to NAT64.
fn unwrapped(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

fn is_allowed(address: IpAddr, allowed_networks: &[IpNet]) -> bool {
    static RANGES: LazyLock<[IpNet; 20]> =
        LazyLock::new(|| NOT_PUBLIC.map(|range| range.parse().expect("a valid range")));
    let address = unwrapped(address);
    let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
    // All of IPv6's global unicast addresses are in 2000::/3.
    let is_global = match address {
        IpAddr::V4(_) => true,
        IpAddr::V6(v6) => v6.segments()[0] >> 13 == 1,
    };
    is_in(allowed_networks) || (is_global && !is_in(&*RANGES))
}

/// A connector that resolves the host itself, and hands `inner` only an allowed address. If `inner`
/// is a proxy's tunnel, the proxy therefore has no name that it could resolve differently.
#[derive(Clone)]
pub struct Restricted<C> {
    pub inner: C,
    pub allowed_networks: Arc<[IpNet]>,
    pub timeout: Duration,
}

impl<C> Restricted<C>
where
    C: Service<Uri>,
    C::Error: Into<Cause>,
{
    async fn connect(mut self, target: Uri) -> Result<C::Response, Cause> {
        let host = target.host().unwrap_or_default().trim_matches(['[', ']']);
        let usual_port = if target.scheme_str() == Some("http") {
            80
        } else {
            443
        };
        let addresses: Vec<_> =
            tokio::net::lookup_host((host, target.port_u16().unwrap_or(usual_port)))
                .await?
                .filter(|address| is_allowed(address.ip(), &self.allowed_networks))
                .collect();
        // The customer may be shown this error, so it does not say what the name has resolved to.
        let mut error: Cause = "the host's address is not public, nor in allowed_networks".into();
        for address in &addresses {
            // An address that does not answer must leave time for the others.
            let timeout = self.timeout / addresses.len().min(4) as u32;
            let connecting = self.inner.call(format!("http://{address}").parse()?);
            error = match tokio::time::timeout(timeout, connecting).await {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => error.into(),
                Err(elapsed) => elapsed.into(),
            };
        }
        Err(error)
    }
}

impl<C> Service<Uri> for Restricted<C>
where
    C: Service<Uri> + Clone + Send + 'static,
    C::Error: Into<Cause>,
    C::Future: Send,
{
    type Response = C::Response;
    type Error = Cause;
    type Future = BoxFuture<'static, Result<C::Response, Cause>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), Cause>> {
        self.inner.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().connect(target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed<'a>(addresses: &'a str, networks: &[&str]) -> Vec<&'a str> {
        let networks: Vec<IpNet> = networks.iter().map(|text| text.parse().unwrap()).collect();
        let is_allowed = |address: &&str| is_allowed(address.parse().unwrap(), &networks);
        addresses.split_whitespace().filter(is_allowed).collect()
    }

    #[test]
    fn nothing_but_public_addresses_is_allowed_by_default() {
        let inner = "0.0.0.0 10.255.255.255 100.64.0.0 100.100.100.200 127.0.0.1 168.63.129.16 169.254.169.254
                     172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.255.255 224.0.0.1 255.255.255.255
                     :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1
                     2001:db8::1 2002:a00:1:: fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        assert_eq!(allowed(inner, &[]), [""; 0]);
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
                      ::ffff:11.0.0.0 64:ff9b::11.0.0.0 2001:200::1 2a00::1";
        assert_eq!(allowed(public, &[]).len(), 11);
    }

    #[test]
    fn allowed_networks_add_to_those() {
        let addresses = "10.2.0.1 ::ffff:10.2.0.1 10.3.0.1 fd00:1::1 fd00:2::1 11.0.0.0";
        assert_eq!(
            allowed(addresses, &["10.2.0.0/16", "fd00:1::/32"]),
            ["10.2.0.1", "::ffff:10.2.0.1", "fd00:1::1", "11.0.0.0"]
        );
    }
}
