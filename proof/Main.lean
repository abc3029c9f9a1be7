import Lean.Data.Json
import Pinhole.Broker

/-!
Runs the model. It reads the cases of `cases.py`, one on each line, and prints each beside what the
model makes of it. This file only reads and writes: every decision is made by `play` and the other
definitions that the theorems are about.
-/

open Pinhole

abbrev Wire := Lean.Json

/-! ## Reading -/

def field (α : Type) [Lean.FromJson α] (wire : Wire) (key : String) : Except String α := do
  Lean.fromJson? (← wire.getObjVal? key)

partial def toValue : Wire → Json
  | .null => .literal .null
  | .bool value => .literal (.bool value)
  | .str value => .literal (.string value)
  | .num ⟨mantissa, exponent⟩ =>
    let scale : Int := 10 ^ exponent
    if mantissa % scale = 0 then .literal (.integer (mantissa / scale)) else .fraction
  | .arr elements => .array (elements.toList.map toValue)
  | .obj members => .object (members.toList.map fun (key, value) => (key, toValue value))

/-- `none` if the text is not JSON. -/
def parse (text : String) : Option Json := (Lean.Json.parse text).toOption.map toValue

def readLiteral (wire : Wire) : Except String Literal :=
  match toValue wire with
  | .literal value => pure value
  | _ => throw s!"{wire} is no literal"

partial def readSchema (wire : Wire) : Except String Schema := do
  let named (members : Array Wire) := members.toList.mapM fun member => do
    let (name, schema) ← Lean.fromJson? (α := String × Wire) member
    return (name, ← readSchema schema)
  match (← wire.getArr?).toList with
  | [.str "boolean"] => return .boolean
  | [.str "enum", .arr values] => return .enum (← values.toList.mapM readLiteral)
  | [.str "integer", minimum, maximum] => return .integer (← minimum.getInt?) (← maximum.getInt?)
  | [.str "tuple", .arr items] => return .tuple (← items.toList.mapM readSchema)
  | [.str "array", item, length] => return .array (← readSchema item) (← length.getNat?)
  | [.str "object", .arr fields] => return .object (← named fields)
  | [.str "union", .arr variants] => return .union (← named variants)
  | _ => throw s!"{wire} is no schema"

instance : Lean.FromJson Cap where
  fromJson? wire := do
    let (bits, window) ← Lean.fromJson? (α := Nat × Nat) wire
    return { bits, window }

def readPolicy (wire : Wire) : Except String Policy := do
  let repos ← field (List Wire) wire "repos"
  let budgets ← repos.mapM (field (Option Nat) · "budget")
  let caps ← repos.mapM (field (Option Cap) · "cap")
  let everyRepo ← field (Option Cap) wire "cap"
  let callers ← field (List (Option Cap)) wire "callers"
  return {
    accounting := if ← field Bool wire "exact" then .exact else .standard
    keepsReplies := ← field Bool wire "keepsReplies"
    maxCalls := ← field Nat wire "maxCalls"
    timeout := ← field Nat wire "timeout"
    budget := budgets.getD (fallback := some 0)
    caps := fun repo => everyRepo.toList ++ (caps.getD repo none).toList
    callerCap := callers.getD (fallback := none)
  }

def readRequest (wire : Wire) : Except String Request :=
  return {
    repo := ← field Nat wire "repo"
    schema := ← readSchema (← wire.getObjVal? "schema")
    deadline := ← field (Option Nat) wire "deadline"
    fallback := (wire.getObjVal? "fallback").toOption.map toValue
    digest := ← field Nat wire "digest"
  }

def readCall (wire : Wire) : Except String (Call × Behaviour) := do
  let call := {
    run := ⟨← field Nat wire "caller", ← field Nat wire "run"⟩
    time := ← field Nat wire "time"
    request := ← (← field (Option Wire) wire "request").mapM readRequest
    jitter := ← field Nat wire "jitter"
    cancel := ← field (Option Nat) wire "cancel"
  }
  let output ← field (Option String) wire "output"
  return (call, { output := output.bind parse, settled := ← field Nat wire "settled" })

/-! ## Writing -/

/-- The exact text, with members in their order. -/
partial def print : Json → String
  | .literal .null => "null"
  | .literal (.bool value) => toString value
  | .literal (.integer value) => toString value
  | .literal (.string value) => (Lean.Json.str value).compress
  | .fraction => "0.5"
  | .array elements => "[" ++ ",".intercalate (elements.map print) ++ "]"
  | .object members =>
    let member := fun (key, value) => (Lean.Json.str key).compress ++ ":" ++ print value
    "{" ++ ",".intercalate (members.map member) ++ "}"

def printReply : Reply → String
  | .ok answer => "{\"status\":\"ok\",\"result\":" ++ print answer ++ "}"
  | .error => "{\"status\":\"error\"}"

def reportSchema (schema : Schema) (outputs : List String) : Wire :=
  if !schema.isValid then .null else
    -- The Rust stops counting past the largest budget.
    let count := if schema.count > 2 ^ 1024 then "huge" else toString schema.count
    let answers := outputs.map fun output => ((parse output).bind schema.validate).map print
    json% { count: $count, answers: $answers }

/-- What the run has spent on the call's repository, and the highest price it could still pay. -/
def reportBalance (policy : Policy) (ledger : Ledger) (call : Call) : Option Wire := do
  let repo := (← call.request).repo
  let rooms := (policy.limits call repo).map fun it => 2 ^ it.bits / spent repo it.counts ledger
  let room ← rooms.min?
  return json% { spent: $(toString (spent repo (·.run = call.run) ledger)), room: $(toString room) }

/-- Oldest first. -/
def reportCalls (policy : Policy) : Ledger → List Wire
  | [] => []
  | ledger@(entry :: earlier) =>
    let launches : Nat := if entry.decision matches .admitted .. then 1 else 0
    reportCalls policy earlier ++ [json% {
      launches: $launches,
      ends: $entry.ends,
      reply: $(entry.reply.map printReply),
      balance: $(reportBalance policy ledger entry.call)
    }]

def judge (line : String) : Except String Wire := do
  let case ← Lean.Json.parse line
  let schema ← readSchema (← case.getObjVal? "schema")
  let policy ← readPolicy (← case.getObjVal? "policy")
  let calls@(first :: _) ← (← field (List Wire) case "calls").mapM readCall | throw "no calls"
  let next (ledger : Ledger) := calls.getD ledger.length first
  let ledger := play policy (next · |>.1) (fun _ ledger _ => (next ledger).2) calls.length []
  return json% {
    schema: $(reportSchema schema (← field (List String) case "outputs")),
    calls: $(reportCalls policy ledger)
  }

def main : IO Unit := do
  let (input, output) := (← IO.getStdin, ← IO.getStdout)
  repeat
    let line := (← input.getLine).trimAscii.toString
    if line.isEmpty then break
    let model ← IO.ofExcept (judge line)
    output.putStrLn ("{\"case\":" ++ line ++ ",\"model\":" ++ model.compress ++ "}")
