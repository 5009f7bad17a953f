//! The `bit` library: operations on 32-bit integers, with signed results.

use std::ffi::c_int;

use super::native::{Checked, Results, native};
use super::stack::Stack;

pub fn push(lua: &mut Stack) {
    lua.push_table(0);
    lua.define(&[
        ("tobit", native!(|lua| give(lua, bits(lua, 1)?))),
        ("bnot", native!(|lua| give(lua, !bits(lua, 1)?))),
        ("bswap", native!(|lua| give(lua, bits(lua, 1)?.swap_bytes()))),
        ("band", native!(|lua| fold(lua, |a, b| a & b))),
        ("bor", native!(|lua| fold(lua, |a, b| a | b))),
        ("bxor", native!(|lua| fold(lua, |a, b| a ^ b))),
        ("lshift", native!(|lua| shift(lua, u32::wrapping_shl))),
        ("rshift", native!(|lua| shift(lua, u32::wrapping_shr))),
        ("arshift", native!(|lua| shift(lua, |a, by| (a as i32).wrapping_shr(by) as u32))),
        ("rol", native!(|lua| shift(lua, u32::rotate_left))),
        ("ror", native!(|lua| shift(lua, u32::rotate_right))),
        ("tohex", native!(tohex)),
    ]);
}

/// Adding 2^52 + 2^51 rounds a number, and leaves its low bits at the end of the mantissa.
fn bits(lua: &Stack, position: c_int) -> Checked<u32> {
    Ok((lua.number_argument(position)? + (3u64 << 51) as f64).to_bits() as u32)
}

fn give(lua: &Stack, bits: u32) -> Results {
    lua.push_number(bits as i32);
    Ok(1)
}

fn fold(lua: &Stack, combine: fn(u32, u32) -> u32) -> Results {
    let mut rest = (2..=lua.top()).rev();
    give(lua, rest.try_fold(bits(lua, 1)?, |sum, at| Ok(combine(sum, bits(lua, at)?)))?)
}

fn shift(lua: &Stack, apply: fn(u32, u32) -> u32) -> Results {
    give(lua, apply(bits(lua, 1)?, bits(lua, 2)?))
}

/// A negative number of digits asks for upper case.
fn tohex(lua: &mut Stack) -> Results {
    let value = bits(lua, 1)?;
    let digits = if lua.top() < 2 { 8 } else { bits(lua, 2)? as i32 };
    let text = if digits < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    lua.push_string(&text[8 - digits.unsigned_abs().min(8) as usize..]);
    Ok(1)
}
