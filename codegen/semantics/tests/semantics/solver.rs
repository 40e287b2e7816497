//! Terms against numbers: z3 gives each meaning's term the value that the concrete domain computes.

use wavelift_ir::{Op, Type};
use wavelift_isa::{FloatMode, Form, Opcode, ValueKind, field};
use wavelift_semantics::generic::{Lane, Operation};
use wavelift_semantics::machine::{Inputs, Instruction, Results, operand_width};
use wavelift_semantics::{Choice, Concrete, Domain, Scalar, Smt, Term, Word};

use crate::cases::{FLUSH, GRAPHICS, KEEP, Operands, ask_tool, evaluate, signatures};

const LANE: u32 = 37;

/// An instruction with operands; the last of them is [`Inputs::state`].
#[derive(Debug)]
pub struct MachineCase {
    pub opcode: Opcode,
    operands: Vec<Scalar>,
    form: Form,
    mods: u64,
    mode: FloatMode,
}

impl MachineCase {
    pub fn on_numbers(&self) -> Results<Scalar> {
        self.run(&Concrete::default().with_first_lane(LANE), &self.operands)
    }

    fn run<D: Domain>(&self, domain: &D, operands: &[D::Word]) -> Results<D::Word> {
        let ((state, uses), &Self { form, mods, mode, .. }) = (operands.split_last().unwrap(), self);
        Instruction::new(self.opcode).unwrap().run(domain, &Inputs { uses, state, form, mods, mode })
    }
}

/// `count` cases of each instruction that has a meaning, some with modifiers.
pub fn machine_cases(source: &mut Operands, count: usize) -> Vec<MachineCase> {
    let mut cases = Vec::new();
    for &opcode in &Opcode::ALL.repeat(count) {
        let (info, Some(meaning)) = (opcode.info(), Instruction::<Scalar>::new(opcode)) else { continue };
        let operands = info.uses.iter().map(|operand| {
            let ty = match operand.kind {
                ValueKind::Float16 | ValueKind::PackedFloat16 => Type::F16,
                ValueKind::Float32 | ValueKind::PackedFloat32 => Type::F32,
                ValueKind::Float64 => Type::F64,
                _ => Type::int(operand_width(operand)),
            };
            Scalar::splat(operand_width(operand), source.of(ty) << ty.bits() | source.of(ty))
        });
        let mut operands: Vec<_> = operands.collect();
        operands.push(Scalar::splat(if meaning.is_scalar() { 64 } else { 32 }, source.random().into()));
        let form =
            if info.has_form(Form::Sdwa) { source.pick(&[Form::Full, Form::Full, Form::Sdwa]) } else { Form::Full };
        let selects = [field::DST_SEL, field::DST_UNUSED, field::SRC0_SEL, field::SRC1_SEL, field::SEXT];
        let fields = info.fields.iter().chain(selects.iter().filter(|_| form == Form::Sdwa));
        let mods = fields.fold(0, |mods, field| mods | field.of(source.random() * source.pick(&[0, 1])));
        cases.push(MachineCase { opcode, operands, form, mods, mode: source.pick(&[KEEP, FLUSH, GRAPHICS]) });
    }
    cases
}

/// Claims for z3 to confirm, each with its description.
#[derive(Default)]
struct Claims {
    script: String,
    names: Vec<String>,
}

impl Claims {
    /// Claims that when each variable has its value, so has each result.
    fn add(&mut self, name: String, smt: &Smt, given: &[(Term, u128)], results: &[(Term, u128)]) {
        if results.iter().any(|(term, _)| term.is_approximate()) {
            return;
        }
        let terms: Vec<_> = given.iter().chain(results).map(|&(term, _)| term).collect();
        let all = |pairs: &[(Term, u128)]| -> String {
            pairs.iter().map(|(term, value)| format!(" (= {term} (_ bv{value} {}))", term.width())).collect()
        };
        self.script += &format!(
            "(push)\n{}(assert (and true{}))\n(assert (not (and{})))\n(check-sat-using (then solve-eqs simplify smt))\n(pop)\n",
            smt.definitions(&terms),
            all(given),
            all(results)
        );
        self.names.push(name);
    }

    fn confirm(&self) {
        let answers = ask_tool("z3 -smt2", &self.script);
        assert_eq!(answers.lines().count(), self.names.len());
        let failed: Vec<_> = answers.lines().zip(&self.names).filter(|(answer, _)| *answer != "unsat").collect();
        assert!(failed.is_empty(), "{} fail: {:#?}", failed.len(), &failed[..failed.len().min(20)]);
    }
}

#[test]
#[ignore = "needs z3"]
fn terms_of_generic_operations_have_the_concrete_values() {
    let (mut source, mut claims) = (Operands(5), Claims::default());
    for (op, ty, types) in signatures().iter().flat_map(|signature| [signature; 6]).cloned() {
        let imm = source.flags(op, &["nuw", "nsw", "exact", "disjoint", "nneg", "nonzero", "nnan", "ninf", "nsz"]);
        let operation = Operation { op, ty, imm, mode: source.pick(&[KEEP, FLUSH]) };
        let numbers: Vec<_> = types.iter().map(|&ty| (ty, source.of(ty))).collect();
        let smt = &Smt::default();
        smt.make_usual(&[Choice::Unspecified, Choice::NanPayload, Choice::ZeroSign, Choice::SignallingNan]);
        let given: Vec<_> = numbers.iter().map(|&(ty, bits)| (smt.variable(ty.bits()), bits)).collect();
        let lanes: Vec<_> = given.iter().map(|&(term, _)| [Lane::defined(term)]).collect();
        let operands: Vec<_> = types.iter().zip(&lanes).map(|(&ty, lanes)| (ty, &lanes[..])).collect();
        let claim = |Lane { bits, poison }| {
            let results =
                evaluate(operation, &numbers).map_or(vec![(poison, 1)], |value| vec![(poison, 0), (bits, value)]);
            claims.add(format!("{operation:x?} {numbers:x?}"), smt, &given, &results);
        };
        operation.evaluate(&smt, &operands, claim).unwrap();
    }
    claims.confirm();
}

#[test]
#[ignore = "needs z3"]
fn terms_of_instructions_have_the_concrete_values() {
    let mut claims = Claims::default();
    for case in machine_cases(&mut Operands(6), 6) {
        let smt = &Smt::default();
        let variables: Vec<_> = case.operands.iter().map(|operand| smt.variable(operand.width())).collect();
        let mut given: Vec<_> = variables.iter().copied().zip(case.operands.iter().map(Scalar::value)).collect();
        given.push((smt.lane().low(6), LANE.into()));
        let (terms, numbers) = (case.run(&smt, &variables), case.on_numbers());
        let pairs = [terms.value.zip(numbers.value), terms.flag.zip(numbers.flag), terms.exec.zip(numbers.exec)];
        let results: Vec<_> = pairs.into_iter().flatten().map(|(term, number)| (term, number.value())).collect();
        claims.add(format!("{case:x?}"), smt, &given, &results);
    }
    claims.confirm();
}

/// A one-bit term that says whether `opcode` can differ from `op` where that is not poison.
fn differs<'a>(smt: &'a Smt, op: Op, ty: Type, opcode: Opcode, order: &[usize]) -> Term<'a> {
    smt.make_usual(&[Choice::NanPayload]);
    let lanes: Vec<_> = order.iter().map(|_| [Lane::defined(smt.variable(ty.bits()))]).collect();
    let operands: Vec<_> = lanes.iter().map(|lanes| (ty, &lanes[..])).collect();
    let mut pattern = None;
    Operation { op, ty, imm: 0, mode: KEEP }.evaluate(&smt, &operands, |lane| pattern = Some(lane)).unwrap();
    let uses: Vec<_> = order.iter().map(|&index| lanes[index][0].bits).collect();
    let inputs = Inputs { uses: &uses, state: &smt.variable(32), form: Form::Full, mods: 0, mode: KEEP };
    let (pattern, result) = (pattern.unwrap(), Instruction::new(opcode).unwrap().run(&smt, &inputs));
    !pattern.poison & !pattern.bits.equals(result.value.unwrap())
}

#[test]
#[ignore = "needs z3"]
fn selections_are_proved_or_refuted() {
    let rows = [
        (Op::SHL, Type::I32, Op::V_LSHLREV_B32, &[1, 0][..], "unsat"),
        (Op::SHL, Type::I32, Op::V_LSHLREV_B32, &[0, 1], "sat"),
        (Op::UMULHI, Type::I32, Op::V_MUL_HI_U32, &[0, 1], "unsat"),
        (Op::FSHR, Type::I32, Op::V_ALIGNBIT_B32, &[0, 1, 2], "unsat"),
        (Op::CTLZ, Type::I32, Op::V_FFBH_U32, &[0], "sat"),
        (Op::FMA, Type::F64, Op::V_FMA_F64, &[0, 1, 2], "unsat"),
        (Op::FADD, Type::F32, Op::V_ADD_F32, &[0, 1], "unsat"),
        (Op::HW_RCP, Type::F32, Op::V_RCP_F32, &[0], "unsat"),
        (Op::FEXP2, Type::F32, Op::V_EXP_F32, &[0], "sat"),
    ];
    for (op, ty, instruction, order, answer) in rows {
        let smt = Smt::default();
        let goal = differs(&smt, op, ty, instruction.opcode().unwrap(), order);
        assert_eq!(ask_tool("z3 -smt2 -T:60", &smt.script(goal)).trim(), answer, "{op:?} as {instruction:?}");
    }
}
