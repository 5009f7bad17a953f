//! A polygon whose edges are straight in longitude and latitude, as Valkey's `BYPOLYGON` takes it.

use super::Point;
use super::cell::Span;

/// The corners in order, from the last of which an edge leads back to the first.
#[derive(Debug, Clone, Copy)]
pub struct Polygon<'a>(pub &'a [Point]);

impl Polygon<'_> {
    /// The place above the mean of the corners in space. Distances are measured from it.
    pub fn centre(self) -> Point {
        let [x, y, z] = self.0.iter().fold([0.0; 3], |[x, y, z], corner| {
            let (east, north) = (corner.longitude.to_radians(), corner.latitude.to_radians());
            [x + north.cos() * east.cos(), y + north.cos() * east.sin(), z + north.sin()]
        });
        // `to_degrees` and `hypot` round otherwise, which would show in stored distances.
        let degrees = |radians: f64| radians / 1f64.to_radians();
        let from_axis = (x * x + y * y).sqrt();
        Point { longitude: degrees(y.atan2(x)), latitude: degrees(z.atan2(from_axis)) }
    }

    /// Whether a line due east from `point` crosses an odd number of edges.
    pub(super) fn contains(self, point: Point) -> bool {
        let is_north = |corner: &Point| corner.latitude > point.latitude;
        let edges = self.0.iter().zip(self.0.iter().cycle().skip(1));
        let crossings =
            edges.filter(|(from, to)| is_north(from) != is_north(to)).map(|(from, to)| {
                let (width, height) = (from.longitude - to.longitude, from.latitude - to.latitude);
                to.longitude + width * (point.latitude - to.latitude) / height
            });
        crossings.filter(|&longitude| longitude > point.longitude).count() % 2 == 1
    }

    /// The longitudes and the latitudes that it spans.
    pub(super) fn bounds(self) -> (Span, Span) {
        let span = |of: fn(&Point) -> f64| Span {
            min: self.0.iter().map(of).fold(f64::INFINITY, f64::min),
            max: self.0.iter().map(of).fold(f64::NEG_INFINITY, f64::max),
        };
        (span(|corner| corner.longitude), span(|corner| corner.latitude))
    }
}
