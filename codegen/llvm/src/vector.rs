//! Vector instructions, as slices and concatenations of bits.

use smallvec::{SmallVec, smallvec};
use wavelift_ir::{Kind, Op, Type, Value, field};

use crate::aggregate::Leaves;
use crate::kernel::Parser;
use crate::token::Token;
use crate::types::vector_of;
use crate::{Result, invalid};

type Lanes<T> = SmallVec<[T; 32]>;

impl Parser<'_> {
    /// The bits of `value` from `at` upward.
    #[inline]
    pub fn slice(&mut self, value: Value, ty: Type, at: u32) -> Value {
        if self.type_of(value) == ty { value } else { self.emit(Op::SLICE, ty, &[value], field::AT.of(at.into())) }
    }

    pub fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let element = self.type_of(vector).element();
        self.slice(vector, element, lane * element.bits())
    }

    /// One of `lanes` of each value. A scalar stands for all of them.
    pub fn lane_of_each(&mut self, values: &[Value], lane: u32, lanes: u32) -> Result<Leaves> {
        let one = |&value: &Value| match self.type_of(value) {
            ty if ty.lanes() == 1 => Ok(value),
            ty if ty.lanes() != lanes => invalid(self.loc, format!("wrong types: {ty} does not have {lanes} lanes")),
            // A constant stays one.
            ty if self.f.nodes[value].op == Op::CONCAT && self.type_of(self.f.args(value)[0]) == ty.element() => {
                Ok(self.f.args(value)[lane as usize])
            }
            _ => Ok(self.lane(value, lane)),
        };
        values.iter().map(one).collect()
    }

    pub fn concat(&mut self, ty: Type, parts: &[Value]) -> Value {
        if let [whole] = *parts { whole } else { self.emit(Op::CONCAT, ty, parts, 0) }
    }

    pub fn splat(&mut self, ty: Type, lane: Value) -> Value {
        let lanes: Lanes<_> = smallvec![lane; ty.lanes() as usize];
        self.concat(ty, &lanes)
    }

    pub fn extract_element(&mut self) -> Result<Value> {
        let [vector, index] = self.typed_values()?;
        let ty = self.type_of(vector);
        Ok(match self.lane_index(index)? {
            Some(lane) if lane < ty.lanes().into() => self.lane(vector, lane as u32),
            Some(_) => self.floating(Op::POISON, ty.element()),
            None => (1..ty.lanes()).fold(self.lane(vector, 0), |others, lane| {
                let own = self.lane(vector, lane);
                self.if_index_is(index, lane, own, others)
            }),
        })
    }

    pub fn insert_element(&mut self) -> Result<Value> {
        let [vector, element, index] = self.typed_values()?;
        let ty = self.type_of(vector);
        if self.type_of(element) != ty.element() {
            return invalid(self.loc, format!("wrong types: {ty} has no lane of type {}", self.type_of(element)));
        }
        Ok(match self.lane_index(index)? {
            Some(lane) if lane >= ty.lanes().into() => self.floating(Op::POISON, ty),
            _ if ty.lanes() == 1 => element,
            Some(lane) => {
                self.emit(Op::INSERT, ty, &[vector, element], field::AT.of(lane * u64::from(ty.element_bits())))
            }
            None => {
                let choose = |lane| {
                    let old = self.lane(vector, lane);
                    self.if_index_is(index, lane, element, old)
                };
                let lanes: Lanes<_> = (0..ty.lanes()).map(choose).collect();
                self.concat(ty, &lanes)
            }
        })
    }

    /// The value of an index, if it is constant.
    fn lane_index(&self, index: Value) -> Result<Option<u64>> {
        match self.type_of(index) {
            ty if ty.kind() == Kind::Int && ty.lanes() == 1 => Ok(self.f.as_constant(index)),
            ty => invalid(self.loc, format!("wrong types: an index is an integer, not {ty}")),
        }
    }

    fn if_index_is(&mut self, index: Value, lane: u32, then: Value, otherwise: Value) -> Value {
        let ty = self.type_of(index);
        if u64::from(lane) > ty.ones() {
            return otherwise;
        }
        let lane = self.uniform(ty, lane.into());
        let is_lane = self.emit(Op::EQ, Type::I1, &[index, lane], 0);
        self.emit(Op::SELECT, self.type_of(then), &[is_lane, then, otherwise], 0)
    }

    /// A shuffle is a concatenation of the longest equal pieces that are each a run of one operand's lanes, or poison.
    pub fn shuffle_vector(&mut self) -> Result<Value> {
        let sources: [_; 2] = self.typed_values()?;
        let from = self.type_of(sources[0]);
        self.at.expect(b',')?;
        let (lanes, mask) = (from.lanes(), self.shuffle_mask()?);
        if self.type_of(sources[1]) != from || mask.iter().flatten().any(|lane| *lane >= 2 * lanes) {
            return invalid(self.loc, "a shuffle takes two vectors of one type, and a mask within their lanes");
        }
        let ty = vector_of(from.element(), mask.len() as u32, self.loc)?;
        let continues =
            |index: usize| mask[index] == mask[index - 1].map(|lane| lane + 1) && mask[index] != Some(lanes);
        let length = (1..mask.len()).filter(|index| !continues(*index)).fold(mask.len(), greatest_common_divisor);
        let (piece_type, mut pieces) = (ty.with_lanes(length as u32), Lanes::new());
        for start in (0..mask.len()).step_by(length) {
            pieces.push(match mask[start] {
                _ if start > 0 && mask[start] == mask[start - length] => pieces[pieces.len() - 1],
                Some(lane) => {
                    self.slice(sources[usize::from(lane >= lanes)], piece_type, lane % lanes * from.element_bits())
                }
                None => self.floating(Op::POISON, piece_type),
            });
        }
        Ok(self.concat(ty, &pieces))
    }

    fn shuffle_mask(&mut self) -> Result<Lanes<Option<u32>>> {
        let (loc, ty) = (self.at.loc(), self.ty()?);
        let all = |lane| smallvec![lane; ty.lanes() as usize];
        let mut mask = Lanes::new();
        if self.at.eat_mark(b'<') {
            while self.at.list_goes_on(mask.is_empty(), b'>')? {
                mask.push(self.mask_lane()?);
            }
        } else if self.at.eat_word("splat") {
            self.at.expect(b'(')?;
            mask = all(self.mask_lane()?);
            self.at.expect(b')')?;
        } else if self.at.eat_word("zeroinitializer") {
            mask = all(Some(0));
        } else if self.eat_unknown_lane() {
            mask = all(None);
        }
        if ty.element() == Type::I32 && mask.len() == ty.lanes() as usize {
            Ok(mask)
        } else {
            invalid(loc, "a shuffle's mask is a constant vector of i32")
        }
    }

    fn mask_lane(&mut self) -> Result<Option<u32>> {
        self.at.expect_word("i32")?;
        if self.eat_unknown_lane() { Ok(None) } else { self.at.integer().map(Some) }
    }

    fn eat_unknown_lane(&mut self) -> bool {
        self.at.eat(Token::Poison) || self.at.eat_word("undef")
    }
}

fn greatest_common_divisor(mut a: usize, mut b: usize) -> usize {
    while b > 1 {
        (a, b) = (b, a % b);
    }
    if b == 1 { 1 } else { a }
}
