//! The best split of a series into constant levels. It is here only because its inner loop is quadratic.

/// The end of each piece, minimising weighted squared error plus `penalty` a piece: optimal partitioning
/// with the pruning of PELT (Killick, Fearnhead and Eckley, 2012).
pub fn partition(values: &[f64], weights: &[f64], penalty: f64) -> Vec<usize> {
    let mut sums = vec![(0.0, 0.0, 0.0)];
    for (index, (value, weight)) in values.iter().zip(weights).enumerate() {
        let (w, wx, wxx) = sums[index];
        sums.push((w + weight, wx + weight * value, wxx + weight * value * value));
    }
    let error = |start: usize, end: usize| {
        let (a, b) = (sums[start], sums[end]);
        (b.2 - a.2) - (b.1 - a.1).powi(2) / (b.0 - a.0)
    };
    let (mut best, mut previous, mut starts) = (vec![0.0], vec![0], vec![(0, 0.0)]);
    for end in 1..sums.len() {
        starts.iter_mut().for_each(|(start, cost)| *cost = best[*start] + error(*start, end));
        let (start, cost) = starts.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        best.push(cost + penalty);
        previous.push(start);
        starts.retain(|&(_, other)| other <= cost + penalty);
        starts.push((end, 0.0));
    }
    let last = Some(sums.len() - 1).filter(|&end| end > 0);
    let mut ends: Vec<_> =
        std::iter::successors(last, |&end| Some(previous[end]).filter(|&end| end > 0)).collect();
    ends.reverse();
    ends
}

#[cfg(test)]
mod tests {
    use super::partition;

    #[test]
    fn a_change_is_kept_only_if_it_pays_its_penalty() {
        // One level costs 6 × 0.5² = 1.5.
        let values = [1.0, 1.0, 1.0, 2.0, 2.0, 2.0];
        assert_eq!(partition(&values, &[1.0; 6], 1.4), [3, 6]);
        assert_eq!(partition(&values, &[1.0; 6], 1.6), [6]);
    }
}
