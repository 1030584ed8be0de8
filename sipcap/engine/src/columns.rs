//! How a table takes rows and becomes Arrow's columns. `tables` says which tables there are.

use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::*;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

pub const BATCH_ROWS: usize = 1 << 14;
/// Rows wait in the table until there are this many, so that a row is not written to dozens of cold places.
pub const STAGED_ROWS: usize = u64::BITS as usize;

/// With their tables' names.
pub type Batches = Vec<(&'static str, RecordBatch)>;

/// A value that a column can hold.
pub trait Cell {
    type Column: Column;
    /// `row` is below `STAGED_ROWS`.
    fn stage(self, row: usize, column: &mut Self::Column);
}

pub trait Column: Default {
    /// Appends the staged rows, and any stale ones after them.
    fn append_staged(&mut self);
    /// Gives the first `rows`, and leaves the column empty.
    fn finish(&mut self, rows: usize) -> ArrayRef;
}

pub struct Numbers<T> {
    staged: [T; STAGED_ROWS],
    values: Vec<T>,
}

impl<T: Copy + Default> Default for Numbers<T> {
    fn default() -> Self {
        Self { staged: [T::default(); STAGED_ROWS], values: Vec::new() }
    }
}

impl<T> Numbers<T> {
    /// Leaves room for as many rows again.
    fn take(&mut self, rows: usize) -> Vec<T> {
        self.values.truncate(rows);
        let room = Vec::with_capacity(self.values.capacity().min(2 * BATCH_ROWS));
        std::mem::replace(&mut self.values, room)
    }
}

#[derive(Default)]
pub struct Bits {
    staged: u64,
    words: Vec<u64>,
}

impl Bits {
    fn take(&mut self, rows: usize) -> BooleanBuffer {
        BooleanBuffer::new(Buffer::from_vec(std::mem::take(&mut self.words)), 0, rows)
    }
}

impl Cell for bool {
    type Column = Bits;
    #[inline(always)]
    fn stage(self, row: usize, column: &mut Bits) {
        column.staged |= u64::from(self) << row;
    }
}

impl Column for Bits {
    fn append_staged(&mut self) {
        self.words.push(std::mem::take(&mut self.staged).to_le());
    }
    fn finish(&mut self, rows: usize) -> ArrayRef {
        Arc::new(BooleanArray::new(self.take(rows), None))
    }
}

macro_rules! numbers {
    ($($value:ty => $array:ty),*) => {$(
        impl Cell for $value {
            type Column = Numbers<$value>;
            #[inline(always)]
            fn stage(self, row: usize, column: &mut Self::Column) {
                column.staged[row] = self;
            }
        }
        impl Column for Numbers<$value> {
            fn append_staged(&mut self) {
                self.values.extend_from_slice(&self.staged);
            }
            fn finish(&mut self, rows: usize) -> ArrayRef {
                Arc::new(<$array>::from(self.take(rows)))
            }
        }
    )*};
}

numbers!(u8 => UInt8Array, u16 => UInt16Array, u32 => UInt32Array, u64 => UInt64Array, i32 => Int32Array,
    i64 => Int64Array, f32 => Float32Array, f64 => Float64Array);

/// Values, and which of them are there.
#[derive(Default)]
pub struct Optional<C>(C, Bits);

macro_rules! optional {
    ($($value:ty => $array:ty),*) => {$(
        impl Cell for Option<$value> {
            type Column = Optional<<$value as Cell>::Column>;
            #[inline(always)]
            fn stage(self, row: usize, Optional(values, present): &mut Self::Column) {
                self.unwrap_or_default().stage(row, values);
                self.is_some().stage(row, present);
            }
        }
        impl Column for Optional<<$value as Cell>::Column> {
            fn append_staged(&mut self) {
                self.0.append_staged();
                self.1.append_staged();
            }
            fn finish(&mut self, rows: usize) -> ArrayRef {
                let nulls = Some(NullBuffer::new(self.1.take(rows))).filter(|nulls| nulls.null_count() > 0);
                Arc::new(<$array>::new(self.0.take(rows).into(), nulls))
            }
        }
    )*};
}

optional!(bool => BooleanArray, u8 => UInt8Array, u16 => UInt16Array, u32 => UInt32Array, u64 => UInt64Array,
    i32 => Int32Array, i64 => Int64Array, f32 => Float32Array, f64 => Float64Array);

macro_rules! texts {
    ($($value:ty),*) => {$(
        impl Cell for $value {
            type Column = LargeStringBuilder;
            fn stage(self, _: usize, builder: &mut Self::Column) {
                builder.append_option(Option::<&str>::from(self));
            }
        }
    )*};
}

texts!(&str, Option<&str>);

impl Column for LargeStringBuilder {
    fn append_staged(&mut self) {}
    fn finish(&mut self, rows: usize) -> ArrayRef {
        let room = |used: usize| used + used / 8;
        let next = Self::with_capacity(room(rows), room(self.values_slice().len()));
        Arc::new(std::mem::replace(self, next).finish())
    }
}

macro_rules! tables {
    ($tables:ident; $($(#[$doc:meta])* $name:ident: $table:ident of $row:ident$(<$life:lifetime>)? {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    })*) => {
        $(
            $(#[$doc])*
            pub struct $row$(<$life>)? { $($(#[$field_doc])* pub $field: $type,)* }

            #[derive(Default)]
            pub struct $table<'a> {
                rows: usize,
                marker: std::marker::PhantomData<&'a ()>,
                $($field: <$type as $crate::columns::Cell>::Column,)*
            }

            impl<'a> $table<'a> {
                #[inline(always)]
                pub fn push(&mut self, row: $row) {
                    let place = self.rows % $crate::columns::STAGED_ROWS;
                    $($crate::columns::Cell::stage(row.$field, place, &mut self.$field);)*
                    self.rows += 1;
                    if place + 1 == $crate::columns::STAGED_ROWS {
                        self.append_staged();
                    }
                }

                #[inline(never)]
                fn append_staged(&mut self) {
                    $($crate::columns::Column::append_staged(&mut self.$field);)*
                }

                fn take(&mut self) -> arrow_array::RecordBatch {
                    let rows = std::mem::take(&mut self.rows);
                    if rows % $crate::columns::STAGED_ROWS > 0 {
                        self.append_staged();
                    }
                    let columns = [$((stringify!($field), $crate::columns::Column::finish(&mut self.$field, rows), true),)*];
                    arrow_array::RecordBatch::try_from_iter_with_nullable(columns).expect("every column has a cell in each row")
                }
            }
        )*

        #[derive(Default)]
        pub struct $tables { $(pub $name: Box<$table<'static>>,)* }

        impl $tables {
            /// The batches that are full; at the `end` one for every table, even without rows.
            pub fn take(&mut self, end: bool) -> $crate::columns::Batches {
                let mut batches = Vec::new();
                $(if end || self.$name.rows >= $crate::columns::BATCH_ROWS {
                    batches.push((stringify!($name), self.$name.take()));
                })*
                batches
            }
        }
    };
}

pub(crate) use tables;

#[cfg(test)]
mod tests {
    use super::*;

    tables! {
        Samples;

        samples: Sample of SampleRow<'a> {
            number: u32,
            is_even: bool,
            third: Option<u16>,
            name: Option<&'a str>,
        }
    }

    #[test]
    fn each_batch_has_just_its_own_rows_however_many_were_staged() {
        let (mut tables, mut next) = (Samples::default(), 0u32);
        for count in [0, 1, 63, 64, 65, 200, 128, 3] {
            let numbers = next..next + count;
            let third = |number: u32| number.is_multiple_of(3).then_some(number as u16 / 3);
            let name = |number: u32| number.is_multiple_of(5).then_some("a multiple of five");
            for number in numbers.clone() {
                let is_even = number.is_multiple_of(2);
                tables.samples.push(SampleRow { number, is_even, third: third(number), name: name(number) });
            }
            let expected: [ArrayRef; 4] = [
                Arc::new(UInt32Array::from_iter_values(numbers.clone())),
                Arc::new(
                    numbers.clone().map(|number| Some(number.is_multiple_of(2))).collect::<BooleanArray>(),
                ),
                Arc::new(numbers.clone().map(third).collect::<UInt16Array>()),
                Arc::new(numbers.map(name).collect::<LargeStringArray>()),
            ];
            assert_eq!(tables.take(true)[0].1.columns(), expected);
            next += count;
        }
    }
}
