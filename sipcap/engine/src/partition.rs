//! The best split of a series into levels and straight lines. It is here only for the speed of its inner loop.

/// A series without changes gives nothing to prune, so this is what keeps the search linear.
const MOST_CANDIDATES: usize = 1024;
/// A line through two levels would always fit.
const FEWEST_PARTS_OF_A_LINE: usize = 3;

/// Time, value and weight.
pub type Point = (f64, f64, f64);

/// What a piece costs, apart from its squared error. Without a price for lines, every piece is a level.
#[derive(Clone, Copy)]
pub struct Penalties {
    pub level: f64,
    pub line: Option<f64>,
}

/// Weighted least squares, updated point by point (West, 1979), which stays exact in a long series.
#[derive(Clone, Copy, Default)]
struct Fit {
    weight: f64,
    mean_x: f64,
    mean_y: f64,
    xx: f64,
    xy: f64,
    yy: f64,
}

impl Fit {
    fn add(&mut self, (x, y, weight): Point) {
        self.weight += weight;
        let (dx, dy, share) = (x - self.mean_x, y - self.mean_y, weight / self.weight);
        self.mean_x += share * dx;
        self.mean_y += share * dy;
        self.xx += weight * dx * (x - self.mean_x);
        self.xy += weight * dx * (y - self.mean_y);
        self.yy += weight * dy * (y - self.mean_y);
    }

    fn line_error(&self) -> f64 {
        if self.xx > 0.0 { self.yy - self.xy * self.xy / self.xx } else { self.yy }
    }

    /// The cost of a piece of so many parts, and whether it is a line.
    fn cost(&self, parts: usize, penalties: Penalties) -> (f64, bool) {
        let level = self.yy + penalties.level;
        let line = penalties.line.filter(|_| parts >= FEWEST_PARTS_OF_A_LINE).map(|p| self.line_error() + p);
        line.filter(|&line| line < level).map_or((level, false), |line| (line, true))
    }
}

/// A piece that may be the last. It follows `start` parts, which cost `before`.
#[derive(Default)]
struct Candidate {
    start: usize,
    before: f64,
    fit: Fit,
    /// The cost of all, without this piece's penalty. More points can only raise it.
    least: f64,
}

/// The end of each piece and whether it is a line, for the least cost in all: optimal partitioning with the
/// pruning of PELT (Killick, Fearnhead and Eckley, 2012). Pieces may end only at `ends`, which rise.
pub fn partition(points: &[Point], ends: &[usize], penalties: Penalties) -> Vec<(usize, bool)> {
    // For each number of parts: their least cost, where the last piece begins, and whether it is a line.
    let mut best = vec![(0.0, 0, false)];
    let mut candidates = Vec::new();
    let mut done = 0;
    for (part, &end) in ends.iter().enumerate() {
        candidates.push(Candidate { start: part, before: best[part].0, ..Candidate::default() });
        let (added, mut cheapest) = (points.get(done..end).unwrap_or_default(), (f64::INFINITY, part, false));
        for Candidate { start, before, fit, least } in &mut candidates {
            added.iter().for_each(|&point| fit.add(point));
            *least = *before + if penalties.line.is_some() { fit.line_error() } else { fit.yy };
            let (cost, is_line) = fit.cost(part + 1 - *start, penalties);
            if *before + cost < cheapest.0 {
                cheapest = (*before + cost, *start, is_line);
            }
        }
        done = end;
        best.push(cheapest);
        candidates.retain(|one| one.least <= cheapest.0 + penalties.line.unwrap_or(0.0));
        if candidates.len() > MOST_CANDIDATES {
            let older = candidates[..MOST_CANDIDATES / 2].iter().map(|one| one.least).enumerate();
            let worst = older.max_by(|a, b| a.1.total_cmp(&b.1));
            candidates.remove(worst.map_or(0, |(place, _)| place));
        }
    }
    let last = Some(ends.len()).filter(|&parts| parts > 0);
    let parts = std::iter::successors(last, |&parts| Some(best[parts].1).filter(|&parts| parts > 0));
    let mut pieces: Vec<_> = parts.map(|parts| (ends[parts - 1], best[parts].2)).collect();
    pieces.reverse();
    pieces
}

#[cfg(test)]
mod tests {
    use super::{Penalties, partition};

    fn split(values: &[f64], level: f64, line: Option<f64>) -> Vec<(usize, bool)> {
        let points: Vec<_> = values.iter().enumerate().map(|(x, &y)| (x as f64, y, 1.0)).collect();
        partition(&points, &(1..=values.len()).collect::<Vec<_>>(), Penalties { level, line })
    }

    #[test]
    fn a_change_is_kept_only_if_it_pays_its_penalty() {
        // One level costs 6 × 0.5² = 1.5.
        let values = [1.0, 1.0, 1.0, 2.0, 2.0, 2.0];
        assert_eq!(split(&values, 1.4, None), [(3, false), (6, false)]);
        assert_eq!(split(&values, 1.6, None), [(6, false)]);
    }

    #[test]
    fn a_steady_rise_is_one_line_and_the_level_after_it_is_not() {
        let values = [1.0, 2.0, 3.0, 4.0, 5.0, 9.0, 9.0, 9.0];
        assert_eq!(split(&values, 0.1, Some(0.2)), [(5, true), (8, false)]);
    }

    #[test]
    fn a_change_is_found_after_more_points_than_there_are_candidates() {
        let values: Vec<_> = (0..5000).map(|x| f64::from(x % 2) + if x < 4000 { 0.0 } else { 5.0 }).collect();
        assert_eq!(split(&values, 30.0, None), [(4000, false), (5000, false)]);
    }
}
