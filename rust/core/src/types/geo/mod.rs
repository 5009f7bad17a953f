//! Places on the Earth, held in a sorted set whose scores are 52-bit geohashes.
//!
//! Replies print coordinates to the last bit, so the order of floating-point operations matters.

mod cell;
mod polygon;
mod search;

use self::cell::{Cell, FINEST, Span};
pub use self::polygon::Polygon;
pub use self::search::{Area, Found, Selection, Shape};
use crate::{Error, Result};

/// In metres.
const EARTH_RADIUS: f64 = 6_372_797.560_856;
const LONGITUDES: Span = Span::around_zero(180.0);
/// Those of the web Mercator projection.
const LATITUDES: Span = Span::around_zero(85.051_128_78);

/// In degrees.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub longitude: f64,
    pub latitude: f64,
}

impl Point {
    pub fn new(longitude: f64, latitude: f64) -> Result<Self> {
        if LONGITUDES.contains(longitude) && LATITUDES.contains(latitude) {
            return Ok(Self { longitude, latitude });
        }
        Err(Error::from(format!(
            "ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}"
        )))
    }

    /// The middle of the cell that a score names. Any score gives some point.
    #[inline]
    pub fn from_score(score: f64) -> Self {
        // A score that is no geohash is read as Redis on x86 reads it.
        let bits = match score {
            ..0.0 => score as i64 as u64,
            _ if score >= u64::MAX as f64 => 0,
            _ => score as u64,
        };
        let (longitudes, latitudes) = Cell::from_bits(bits).extent();
        Self {
            longitude: LONGITUDES.clamp(longitudes.middle()),
            latitude: LATITUDES.clamp(latitudes.middle()),
        }
    }

    pub fn score(self) -> f64 {
        Cell::containing(self, FINEST).bits() as f64
    }

    /// The standard geohash, whose latitudes reach the poles. Its last character is padding.
    pub fn geohash(self) -> [u8; 11] {
        const ALPHABET: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let bits = Cell::within(self, Span::around_zero(90.0), FINEST).bits();
        let mut text = [b'0'; 11];
        for (group, character) in text[..10].iter_mut().enumerate() {
            *character = ALPHABET[(bits >> (47 - 5 * group)) as usize % 32];
        }
        text
    }

    /// Metres along a great circle, by the haversine formula.
    #[inline]
    pub fn distance(self, other: Self) -> f64 {
        let half_sine = |from: f64, to: f64| ((to.to_radians() - from.to_radians()) / 2.0).sin();
        let across = half_sine(self.longitude, other.longitude);
        if across == 0.0 {
            return self.distance_north(other);
        }
        let along = half_sine(self.latitude, other.latitude);
        let cosines = self.latitude.to_radians().cos() * other.latitude.to_radians().cos();
        2.0 * EARTH_RADIUS * (along * along + cosines * across * across).sqrt().min(1.0).asin()
    }

    /// Metres between the two points' parallels.
    #[inline]
    fn distance_north(self, other: Self) -> f64 {
        EARTH_RADIUS * (other.latitude.to_radians() - self.latitude.to_radians()).abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::types::zset::Builder;

    fn anywhere(rng: &mut Rng) -> Point {
        Point::new(rng.f64() * 360.0 - 180.0, rng.f64() * 170.0 - 85.0).unwrap()
    }

    #[test]
    fn a_score_keeps_a_point_to_within_half_a_metre() {
        let rng = &mut Rng::with_seed(1);
        for point in std::iter::repeat_with(|| anywhere(rng)).take(2000) {
            let kept = Point::from_score(point.score());
            assert!(point.distance(kept) < 0.5);
            assert_eq!(kept.score(), point.score());
        }
    }

    #[test]
    fn geohashes_are_the_standard_ones() {
        assert_eq!(&Point::new(10.40744, 57.64911).unwrap().geohash(), b"u4pruydqqv0");
    }

    #[test]
    fn a_search_finds_what_measuring_every_point_finds() {
        let rng = &mut Rng::with_seed(2);
        for round in 0..300 {
            let (centre, degrees) = (anywhere(rng), 3.0 / f64::from(1 << (round % 12)));
            let mut places = Builder::default();
            for name in 0..200u8 {
                let east = centre.longitude + (rng.f64() - 0.5) * degrees * 8.0;
                let north = centre.latitude + (rng.f64() - 0.5) * degrees * 3.0;
                let point = Point::new((east + 540.0) % 360.0 - 180.0, north.clamp(-85.0, 85.0));
                places.add(&[name], point.unwrap().score());
            }
            let (places, radius) = (places.link(), rng.f64() * degrees * 111_000.0);
            let area = Area { centre, shape: Shape::Circle { radius } };
            let nearest = Selection { descending: Some(false), count: usize::MAX, any: false };
            let found: Vec<_> =
                area.search(&places, nearest).unwrap().iter().map(|f| f.distance).collect();
            let all = places.iter().map(|(_, score)| centre.distance(Point::from_score(score)));
            let mut expected: Vec<_> = all.filter(|&distance| distance <= radius).collect();
            expected.sort_by(f64::total_cmp);
            assert_eq!(found, expected, "{radius} m around {centre:?}");
        }
    }
}
