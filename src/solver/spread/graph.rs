//! Graph partitioning. The ranks grow clusters of neighbours together, and METIS cuts the small graph of those.

use metis::{Graph, Idx};

use crate::backend::CLUSTER;
use crate::backend::cpu::grow_clusters;
use crate::matrix::{Csr, row_range};
use crate::{Error, Ranks, Result};

/// Clusters are made smaller until each rank gets this many, which keeps the parts even and their boundaries smooth.
const CLUSTERS_PER_RANK: usize = 512;
/// The rows of a cluster whose connections are counted, roughly.
const WITNESSES: usize = 16;

/// The rank and the cluster of each own row, or nothing if a rank would get no row.
pub fn partition(matrix: &Csr, ranks: &Ranks, block: usize) -> Result<Option<(Vec<u32>, Vec<u32>)>> {
    let (shares, starts) = (ranks.shares(matrix.rows() / block), matrix.proper_indptr());
    let (own, size) = (shares.own(), (shares.total() / (CLUSTERS_PER_RANK * ranks.count())).clamp(1, CLUSTER));
    let columns = |row: usize| &matrix.indices()[row_range(&starts, (row - own.start) * block)];
    let neighbours = |row: usize| columns(row).iter().map(move |column| column / block as u32);
    let labels = grow_clusters(own.clone(), size, neighbours, |own| shares.gather_all(&own).map(Into::into))?;

    let (count, mut edges) = (shares.total().div_ceil(size), Vec::new());
    let mut weights = vec![0.0; count];
    own.clone().for_each(|row| weights[labels[row] as usize] += 1.0 + columns(row).len() as f64);
    ranks.add_up(&mut weights);
    for row in own.clone().step_by(size.div_ceil(WITNESSES)) {
        let around = neighbours(row).map(|other| [labels[row], labels[other as usize]]);
        edges.extend(around.filter(|[from, to]| from != to));
    }
    edges.sort_unstable();
    let counted: Vec<_> =
        edges.chunk_by(|a, b| a == b).map(|same| [same[0][0], same[0][1], same.len() as u32]).collect();
    let edges = ranks.collect(&counted)?;
    let parts = ranks.agree(if ranks.is_first() { cut(&weights, &edges, ranks.count()) } else { Ok(Vec::new()) })?;
    let parts = ranks.gather_all(&parts)?;

    let mut filled = vec![false; ranks.count()];
    labels.iter().for_each(|&cluster| filled[parts[cluster as usize] as usize] = true);
    let clusters = (0..matrix.rows()).map(|row| labels[own.start + row / block]);
    Ok((!filled.contains(&false)).then(|| clusters.map(|cluster| (parts[cluster as usize] as u32, cluster)).unzip()))
}

/// The part of each vertex. An edge is its two ends and its weight, and may repeat.
fn cut(weights: &[f64], edges: &[[u32; 3]], parts: usize) -> Result<Vec<Idx>> {
    let mut both_ways = sprs::TriMatI::<Idx, Idx>::new((weights.len(), weights.len()));
    for &[from, to, weight] in edges {
        both_ways.add_triplet(from as usize, to as usize, weight as Idx);
        both_ways.add_triplet(to as usize, from as usize, weight as Idx);
    }
    let (starts, neighbours, strengths) = both_ways.to_csr::<Idx>().into_raw_storage();
    // METIS adds the weights in 32 bits.
    let unit = (weights.iter().sum::<f64>() / 1e9).max(1.0);
    let weights: Vec<Idx> = weights.iter().map(|weight| (weight / unit).ceil() as Idx).collect();
    let failed = |cause: &dyn std::fmt::Display| Error::Device(format!("METIS failed: {cause}; try --partition rows"));
    let graph = Graph::new(1, parts as Idx, &starts, &neighbours).map_err(|cause| failed(&cause))?;
    let mut part = vec![0; weights.len()];
    graph.set_vwgt(&weights).set_adjwgt(&strengths).part_recursive(&mut part).map_err(|cause| failed(&cause))?;
    Ok(part)
}
