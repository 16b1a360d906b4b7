//! Sparse matrices, by rows.

pub struct Csr {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl Csr {
    pub fn from_rows<R: IntoIterator<Item = (usize, f64)>>(
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        let mut matrix = Self { offsets: vec![0], columns: Vec::new(), values: Vec::new() };
        for row in rows {
            for (column, value) in row {
                matrix.columns.push(column as u32);
                matrix.values.push(value);
            }
            matrix.offsets.push(matrix.values.len() as u32);
        }
        matrix
    }

    /// The five-point Laplacian on a square, with zero beyond its edges.
    pub fn poisson(side: usize) -> Self {
        Self::from_rows((0..side * side).map(|at| {
            let (y, x) = (at / side, at % side);
            let around = [
                (y > 0, at.wrapping_sub(side)),
                (x > 0, at.wrapping_sub(1)),
                (true, at),
                (x + 1 < side, at + 1),
                (y + 1 < side, at + side),
            ];
            around
                .into_iter()
                .filter(|entry| entry.0)
                .map(move |(_, column)| (column, if column == at { 4.0 } else { -1.0 }))
        }))
    }
}

#[inline(always)]
pub fn row_times(columns: &[u32], values: &[f64], x: &[f64]) -> f64 {
    columns.iter().zip(values).map(|(&column, value)| value * x[column as usize]).sum()
}
