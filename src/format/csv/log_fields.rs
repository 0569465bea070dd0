//! The logs of web servers and proxies, whose columns are named by a line such as `#Fields: date time status`.

use std::sync::Arc;

use anyhow::Result;

use super::grammar::Dialect;
use super::preamble::lines;
use crate::base::rules::Rule;
use crate::format::ReadOptions;
use crate::shape::{Frame, Grid, ShapeOptions};

/// What follows the directive, if the line has it.
pub fn listed_in(line: &[u8]) -> Option<&[u8]> {
    let (directive, rest) = line.split_at_checked("#fields".len())?;
    let names = rest.strip_prefix(b":").or(rest.strip_prefix(b"\t"))?.trim_ascii();
    (directive.eq_ignore_ascii_case(b"#fields") && !names.is_empty()).then_some(names)
}

/// The last such line among the comments that start the text, and the first row below them.
pub fn find<'a>(text: &'a [u8], options: &ReadOptions) -> Option<(&'a [u8], &'a [u8])> {
    let shape = &options.shape;
    let is_open = shape.header.is_none() && shape.skip_initial.is_none() && !shape.needs_raw_grid(true);
    (text.starts_with(b"#") && is_open && options.follows(Rule::FieldsLines)).then_some(())?;
    let is_comment = |line: &&[u8]| line.starts_with(b"#") || line.trim_ascii().is_empty();
    let names = lines(text).take_while(is_comment).filter_map(listed_in).last()?;
    Some((names, lines(text).find(|line| !is_comment(line)).unwrap_or_default()))
}

/// The names may have spaces between them though the values have tabs.
pub fn delimiter(names: &[u8], first_row: &[u8]) -> u8 {
    match () {
        _ if first_row.contains(&b'\t') || names.contains(&b'\t') => b'\t',
        _ if names.contains(&b',') => b',',
        _ => b' ',
    }
}

/// Every line that is no comment is a row.
pub fn frame(names: &[u8], dialect: &Dialect, options: &ReadOptions) -> Result<Arc<Frame>> {
    let separator = [b'\t', b','].into_iter().find(|byte| names.contains(byte)).unwrap_or(b' ');
    let names = names.split(|&byte| byte == separator).map(<[u8]>::trim_ascii).filter(|name| !name.is_empty());
    let field_names = Some(names.map(|name| String::from_utf8_lossy(name).into_owned()).collect());
    let shape = ShapeOptions { field_names, header: Some(false), is_literal: true, ..ShapeOptions::default() };
    let grid = Grid::default();
    let mut head = grid.head(&shape, options.limits, false, |_| 0)?;
    head.header.delimiter = dialect.delimiter.first().copied();
    Ok(Arc::new(Frame::new(&grid, head, Vec::new()).0))
}
