//! Which IP addresses are public.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The ranges that IANA's special-purpose registry marks as not globally reachable, and multicast.
const SPECIAL_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

/// The same within 2000::/3, the global unicast range. 6to4 is included, since it
/// tunnels to any IPv4 address.
const SPECIAL_V6: [([u16; 2], u32); 4] = [
    ([0x2001, 0], 23),
    ([0x2001, 0xdb8], 32),
    ([0x2002, 0], 16),
    ([0x3fff, 0], 20),
];

/// Whether `address` is globally routable. Check each address before you connect to a URL that a
/// caller supplied, so that it cannot reach the server's own network.
// The standard library's `is_global` is not stable.
pub fn is_public_address(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_global_v4(address),
        IpAddr::V6(address) => is_global_v6(address),
    }
}

fn is_global_v4(address: Ipv4Addr) -> bool {
    let is_in_range = |(network, length): ([u8; 4], u32)| {
        shares_prefix(address.to_bits(), u32::from_be_bytes(network), length)
    };
    !SPECIAL_V4.into_iter().any(is_in_range)
}

fn is_global_v6(address: Ipv6Addr) -> bool {
    let join_segments = |[high, low]: [u16; 2]| u32::from(high) << 16 | u32::from(low);
    match address.segments() {
        // NAT64 is how a host with only IPv6 reaches IPv4, so the embedded address is checked.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => is_global_v4(join_segments([high, low]).into()),
        [first @ 0x2000..=0x3fff, second, ..] => {
            let is_in_range = |(network, length)| {
                shares_prefix(
                    join_segments([first, second]),
                    join_segments(network),
                    length,
                )
            };
            !SPECIAL_V6.into_iter().any(is_in_range)
        }
        _ => false,
    }
}

fn shares_prefix(a: u32, b: u32, length: u32) -> bool {
    (a ^ b).leading_zeros() >= length
}
