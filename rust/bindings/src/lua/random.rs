//! `math.random` on POSIX's 48-bit generator, so that a seed gives the numbers that Redis gives.

use std::cell::Cell;

use super::native::{Fault, Results, native};
use super::stack::Stack;

#[derive(Default)]
pub struct Random(Cell<u64>);

impl Random {
    pub fn seed(&self, seed: u32) {
        self.0.set(u64::from(seed) << 16 | 0x330E);
    }

    /// At least 0 and less than 1.
    fn fraction(&self) -> f64 {
        self.0.set(self.0.get().wrapping_mul(0x5_DEEC_E66D).wrapping_add(0xB) & ((1 << 48) - 1));
        f64::from((self.0.get() >> 17) as i32 % i32::MAX) / f64::from(i32::MAX)
    }
}

pub fn amend_math(lua: &mut Stack) {
    lua.define(&[("random", native!(random)), ("randomseed", native!(randomseed))]);
}

fn random(lua: &mut Stack) -> Results {
    let fraction = lua.context.random.fraction();
    let (low, high) = match lua.top() {
        0 => {
            lua.push_number(fraction);
            return Ok(1);
        }
        1 => (1, lua.int_argument(1)?),
        2 => (lua.int_argument(1)?, lua.int_argument(2)?),
        _ => return Err(Fault::message("wrong number of arguments")),
    };
    if low > high {
        return Err(Fault::argument(lua.top(), "interval is empty"));
    }
    let (low, high) = (f64::from(low), f64::from(high));
    lua.push_number((fraction * (high - low + 1.0)).floor() + low);
    Ok(1)
}

fn randomseed(lua: &mut Stack) -> Results {
    lua.context.random.seed(lua.int_argument(1)? as u32);
    Ok(0)
}
