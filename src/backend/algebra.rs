//! Whole-matrix operations, each a pattern, which a memo may recall, and then its values.

use std::sync::Arc;

use super::{
    Backend, Bsr, Buf, Buffer, Builder, Ell, FusedProduct, Origin, Part, Pattern, Real, Residual, Scaling, Shape,
    Strength,
};
use crate::matrix::MAX_ENTRIES;
use crate::{Error, Result};

impl<B: Backend> Bsr<B> {
    /// A scalar matrix, scaled and cut into blocks, with every diagonal block stored.
    pub fn blocked(&self, device: &B, scaling: &Scaling<B>, block: usize) -> Result<Self> {
        let pattern = device.blocked(&self.pattern, block)?;
        let values = device.block_values(self, scaling, &pattern, block)?;
        Ok(Self::new(pattern, Shape::square(block), values))
    }

    /// b − Ax.
    pub fn residual(&self, device: &B, b: &Buf<B>, x: &Buf<B>) -> Result<Residual<B>> {
        device.residual(self, b, self.pattern.extension(device, x)?.as_ref().unwrap_or(x))
    }

    pub fn transposed<'a>(&self, on: impl Into<Builder<'a, B>>) -> Result<Self> {
        let on = on.into();
        let shared = self.pattern.ghosts.as_ref().map(|ghosts| self.with_whole_columns(on.device, ghosts));
        let (whole, ghosts) = shared.transpose()?.unzip();
        let whole = whole.as_ref().unwrap_or(self);
        let pattern = on.recall(|| {
            let mut pattern = on.device.transposed(&whole.pattern)?.with_ghosts(&ghosts);
            if ghosts.is_some() {
                pattern.keep_rows(on.device, self.pattern.own_cols())?;
            }
            Ok(Arc::new(pattern))
        })?;
        let values = on.device.moved_values(whole, Origin::Transposed, &pattern)?;
        Ok(Self::new(pattern, self.shape.transposed(), values))
    }

    /// Block row and column i of the result are block row and column `order[i]`.
    pub fn permuted<'a>(&self, on: impl Into<Builder<'a, B>>, order: Option<&Buf<B, u32>>) -> Result<Self> {
        let (on, Some(order)) = (on.into(), order) else { return Ok(self.clone()) };
        let pattern = on.recall(|| on.device.permuted(&self.pattern, order).map(Arc::new))?;
        let values = on.device.moved_values(self, Origin::Permuted(order), &pattern)?;
        Ok(Self::new(pattern, self.shape, values))
    }

    /// The strong connections, and the diagonal with the weak ones added to it.
    pub fn filtered<'a>(&self, on: impl Into<Builder<'a, B>>, strength: Strength) -> Result<Self> {
        let on = on.into();
        let graph = on.recall(|| {
            let a = if strength.symmetric { self.clone() } else { self.with_mirrors(on.device)? };
            Ok(Arc::new(on.device.strong_graph(&a, strength)?.with_ghosts(&self.pattern.ghosts)))
        })?;
        let values = on.device.filtered_values(self, &graph)?;
        Ok(Self::new(graph, self.shape, values))
    }

    /// The product, or nothing if it has more than `limit` blocks. Rows that `mask` maps to `NONE` stay empty.
    pub fn times_within<'a>(
        &self,
        on: impl Into<Builder<'a, B>>,
        right: &Self,
        mask: Option<&Buf<B, u32>>,
        limit: usize,
    ) -> Result<Option<Self>> {
        let on = on.into();
        let stacked = self.pattern.ghosts.as_ref().map(|ghosts| right.with_rows_for(on.device, ghosts)).transpose()?;
        let right = stacked.as_ref().map_or(right, |(whole, _)| whole);
        let find = || {
            let found = on.device.product_pattern(&self.pattern, &right.pattern, mask, limit.min(MAX_ENTRIES))?;
            let too_full = self.pattern.ranks().any(found.is_none());
            Ok(found.filter(|_| !too_full).map(|pattern| Arc::new(pattern.with_ghosts(&right.pattern.ghosts))))
        };
        let Some(pattern) = on.recall(find)? else { return Ok(None) };
        let values = on.device.product_values(self, right, &pattern)?;
        Ok(Some(Self::new(pattern, Shape { rows: self.shape.rows, cols: right.shape.cols }, values)))
    }

    pub fn times<'a>(&self, on: impl Into<Builder<'a, B>>, right: &Self) -> Result<Self> {
        let on = on.into();
        let product = match B::FUSED_PRODUCT {
            Some(fused) => self.times_at_once(on.device, fused, &[right], MAX_ENTRIES),
            None => self.times_within(on, right, None, MAX_ENTRIES),
        };
        product?.ok_or_else(Error::too_many_blocks)
    }

    /// The product with one or two more factors, or nothing if it has more than `limit` blocks.
    pub fn times_at_once(
        &self,
        device: &B,
        fused: FusedProduct<B>,
        more: &[&Self],
        limit: usize,
    ) -> Result<Option<Self>> {
        let (mut factors, mut ghosts) = (vec![self.clone()], self.pattern.ghosts.clone());
        for &next in more {
            let whole;
            (whole, ghosts) = ghosts.map(|ghosts| next.with_rows_for(device, &ghosts)).transpose()?.unzip();
            factors.push(whole.unwrap_or_else(|| next.clone()));
        }
        let product = fused(&factors, limit.min(MAX_ENTRIES))?;
        let too_full = self.pattern.ranks().any(product.is_none());
        Ok(product.filter(|_| !too_full).map(|mut product| {
            let pattern = Arc::get_mut(&mut product.pattern).expect("it has just been made");
            pattern.ghosts = ghosts.or_else(|| more[more.len() - 1].pattern.ghosts.clone());
            product
        }))
    }

    /// The block-ELLPACK form of a part.
    pub fn packed<'a, T: Real>(&self, on: impl Into<Builder<'a, B>>, part: Part) -> Result<Ell<B, T>> {
        let on = on.into();
        on.device.pack(self, &on.recall(|| on.device.layout(&self.pattern, part))?)
    }
}

impl<B: Backend> Pattern<B> {
    /// Forgets all rows but the first.
    fn keep_rows(&mut self, device: &B, rows: usize) -> Result<()> {
        let end = device.download(&device.gather(&self.starts, &device.upload(&[rows as u32])?, 1)?)?[0];
        self.rows = rows;
        self.starts.shorten(rows + 1);
        self.columns.shorten(end as usize);
        Ok(())
    }
}
