//! Finding the places within a circle, a box or a polygon.
//!
//! A search reads the cell of its centre and those around it, at a level where nine cells cover the
//! area. An unsorted reply shows the level and the order of the cells, so both are Redis's.

use std::f64::consts::FRAC_PI_2;

use smallvec::SmallVec;

use super::cell::{Cell, FINEST, Span};
use super::{EARTH_RADIUS, Point, Polygon};
use crate::structures::Element;
use crate::types::zset::SortedSet;
use crate::{Result, room};

/// Half the equator of the Mercator projection, in metres.
const HALF_MAP: f64 = 20_037_726.37;
/// Steps east and north.
const NEIGHBOURHOOD: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// In metres.
#[derive(Debug, Clone, Copy)]
pub enum Shape<'a> {
    Circle { radius: f64 },
    Box { width: f64, height: f64 },
    Polygon(Polygon<'a>),
}

#[derive(Debug, Clone, Copy)]
pub struct Area<'a> {
    pub centre: Point,
    pub shape: Shape<'a>,
}

/// Which of the places in an area are wanted.
#[derive(Debug, Clone, Copy)]
pub struct Selection {
    /// Whether to sort by distance, and which way.
    pub descending: Option<bool>,
    pub count: usize,
    /// Whether the first `count` that are met will do.
    pub any: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Found<'a> {
    pub member: Element<'a>,
    pub score: f64,
    /// In metres from the centre.
    pub distance: f64,
}

impl Area<'_> {
    pub fn search<'a>(
        &self,
        places: &'a SortedSet,
        selection: Selection,
    ) -> Result<Vec<Found<'a>>> {
        let (cells, sieve) = (self.cells(), self.sieve());
        let candidates = cells.iter().flat_map(|cell| places.with_scores(cell.scores()));
        let inside = candidates.filter_map(|(member, score)| {
            let point = Some(Point::from_score(score)).filter(|&point| sieve(point))?;
            Some(Found { member, score, distance: self.distance_if_inside(point)? })
        });
        let mut found = Vec::new();
        for place in inside.take(if selection.any { selection.count } else { usize::MAX }) {
            if found.len() == found.capacity() {
                // For the doubled vector, and for sorting it.
                room::fits(5 * size_of_val(&*found))?;
            }
            found.push(place);
        }
        Ok(match selection.descending {
            Some(descending) => sorted(found, descending, selection.count),
            None => found,
        })
    }

    #[inline]
    fn distance_if_inside(&self, point: Point) -> Option<f64> {
        match self.shape {
            Shape::Circle { radius } => Some(self.centre.distance(point)).filter(|&d| d <= radius),
            Shape::Box { width, height } => {
                let abreast = Point { latitude: point.latitude, ..self.centre };
                (self.centre.distance_north(point) <= height / 2.0
                    && point.distance(abreast) <= width / 2.0)
                    .then(|| self.centre.distance(point))
            }
            Shape::Polygon(polygon) => polygon.contains(point).then(|| self.centre.distance(point)),
        }
    }

    /// A test that refuses most points outside the area, and none inside, without trigonometry.
    fn sieve(&self) -> impl Fn(Point) -> bool + use<> {
        let (centre, (east, north)) = (self.centre, self.reach());
        let (east, north) = (east / EARTH_RADIUS, north / EARTH_RADIUS);
        // A degree of longitude is shortest on the area's most polar parallel.
        let polar = (centre.latitude.to_radians().abs() + north).min(FRAC_PI_2);
        let half_sine = (east / 2.0).min(FRAC_PI_2).sin() / polar.cos();
        let padded = |radians: f64| radians.to_degrees() * 1.001 + 1e-9;
        let (east, north) = (padded(2.0 * half_sine.min(1.0).asin()), padded(north));
        move |point| {
            let apart = (point.longitude - centre.longitude).abs();
            (point.latitude - centre.latitude).abs() <= north && apart.min(360.0 - apart) <= east
        }
    }

    /// Metres from the centre to the eastern edge and to the northern one.
    fn reach(&self) -> (f64, f64) {
        match self.shape {
            Shape::Circle { radius } => (radius, radius),
            Shape::Box { width, height } => (width / 2.0, height / 2.0),
            // Its edges are not lines on the sphere, so it is not measured so.
            Shape::Polygon(_) => (f64::INFINITY, f64::INFINITY),
        }
    }

    /// The longitudes and latitudes of the area's corners.
    fn bounds(&self) -> (Span, Span) {
        if let Shape::Polygon(polygon) = self.shape {
            return polygon.bounds();
        }
        let (Point { longitude, latitude }, (east, north)) = (self.centre, self.reach());
        let around = |middle: f64, reach: f64| Span { min: middle - reach, max: middle + reach };
        let latitudes = around(latitude, (north / EARTH_RADIUS).to_degrees());
        let polar = if latitude < 0.0 { latitudes.min } else { latitudes.max };
        (
            around(longitude, (east / EARTH_RADIUS / polar.to_radians().cos()).to_degrees()),
            latitudes,
        )
    }

    /// A level whose cells are a few times the area's size, allowing for their narrowing poleward.
    fn likely_level(&self) -> u32 {
        let farthest = match self.shape {
            Shape::Circle { radius } => radius,
            Shape::Box { width, height } => (width / 2.0).hypot(height / 2.0),
            Shape::Polygon(polygon) => {
                let (across, along) = polygon.bounds();
                let corners = [across.min, across.max].into_iter().flat_map(|longitude| {
                    [along.min, along.max].map(|latitude| Point { longitude, latitude })
                });
                corners.map(|corner| self.centre.distance(corner)).fold(0.0, f64::max)
            }
        };
        let sizes = std::iter::successors(Some(farthest), |size| Some(size * 2.0));
        let doublings = sizes.take(2 * FINEST as usize).take_while(|&size| size < HALF_MAP).count();
        let coarser =
            [66.0, 80.0].iter().filter(|&&band| self.centre.latitude.abs() > band).count();
        (doublings.saturating_sub(1 + coarser) as u32).clamp(1, FINEST)
    }

    fn cells(&self) -> SmallVec<[Cell; 9]> {
        let ((longitudes, latitudes), mut level) = (self.bounds(), self.likely_level());
        let likely = Cell::containing(self.centre, level);
        let (far, near) = (likely.moved(1, 1).extent(), likely.moved(-1, -1).extent());
        let falls_short = |near: Span, far: Span, to: Span| near.min > to.min || far.max < to.max;
        if falls_short(near.0, far.0, longitudes) || falls_short(near.1, far.1, latitudes) {
            level = (level - 1).max(1);
        }
        let middle = Cell::containing(self.centre, level);
        let is_spared = |step: i32, own: Span, area: Span| {
            level > 1 && ((step < 0 && own.min < area.min) || (step > 0 && own.max > area.max))
        };
        let (own, mut cells) = (middle.extent(), SmallVec::new());
        for (east, north) in NEIGHBOURHOOD {
            let cell = middle.moved(east, north);
            let spared = is_spared(east, own.0, longitudes) || is_spared(north, own.1, latitudes);
            if !spared && !cells.contains(&cell) {
                cells.push(cell);
            }
        }
        cells
    }
}

/// The first `count` by distance. Places equally far stay in the order in which they were met.
fn sorted(found: Vec<Found>, descending: bool, count: usize) -> Vec<Found> {
    // The bits of distances, which are never negative, are ordered as the distances are.
    let flip = if descending { u64::MAX } else { 0 };
    let mut keys: Vec<_> =
        found.iter().map(|f| f.distance.to_bits() ^ flip).zip(0usize..).collect();
    if count < keys.len() {
        keys.select_nth_unstable(count);
        keys.truncate(count);
    }
    keys.sort_unstable();
    keys.into_iter().map(|(_, at)| found[at]).collect()
}
