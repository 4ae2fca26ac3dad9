//! The blocks, numbering and layout of the system that is iterated on. They depend on the pattern alone, so they are
//! made while the values are still on their way, and serve every method and every later matrix with that pattern.

use std::sync::Arc;

use crate::Result;
use crate::backend::{Backend, Bsr, Buf, CLUSTER, Frame, Origin, Part, Pattern, Scaling, Shape};

/// An order of the block rows, and the pattern in it.
type Renumbered<B> = (Buf<B, u32>, Arc<Pattern<B>>);

pub struct Structure<B: Backend> {
    block: usize,
    /// In the user's order, with every diagonal block.
    blocked: Arc<Pattern<B>>,
    /// Where the user's order has no locality.
    renumbered: Option<Renumbered<B>>,
    pub layout: Arc<B::Layout>,
}

impl<B: Backend> Structure<B> {
    pub fn new(
        device: &B,
        pattern: &Arc<Pattern<B>>,
        block: usize,
        has_diagonal: bool,
        renumber: bool,
    ) -> Result<Self> {
        let blocked = if block == 1 && has_diagonal {
            pattern.clone()
        } else {
            let ghosts = pattern.ghosts.as_ref().map(|ghosts| ghosts.in_blocks(block));
            Arc::new(device.blocked(pattern, block)?.with_ghosts(&ghosts))
        };
        let mut renumbered = None;
        if renumber {
            // The transpose of the map from rows to clusters lists the rows cluster by cluster.
            let membership = device.pattern_of_map(&device.clusters(&blocked)?, blocked.rows.div_ceil(CLUSTER))?;
            let order = device.transposed(&membership)?.columns;
            let permuted = Arc::new(device.permuted(&blocked, &order)?);
            renumbered = Some((order, permuted));
        }
        let layout = device.layout(renumbered.as_ref().map_or(&blocked, |(_, permuted)| permuted), Part::All)?;
        Ok(Self { block, blocked, renumbered, layout })
    }

    /// The user's matrix, scaled, in these blocks and this order; and the map to it.
    pub fn fill(&self, device: &B, a: &Bsr<B>, scaling: Scaling<B>) -> Result<(Frame<B>, Bsr<B>)> {
        let (block, shape) = (self.block, Shape::square(self.block));
        let blocks = if Arc::ptr_eq(&self.blocked, &a.pattern) && scaling.is_identity() {
            a.clone()
        } else {
            Bsr::new(self.blocked.clone(), shape, device.block_values(a, &scaling, &self.blocked, block)?)
        };
        let Some((order, permuted)) = &self.renumbered else {
            return Ok((Frame { scaling, order: None, block }, blocks));
        };
        let values = device.moved_values(&blocks, Origin::Permuted(order), permuted)?;
        Ok((Frame { scaling, order: Some(device.duplicate(order)?), block }, Bsr::new(permuted.clone(), shape, values)))
    }
}
