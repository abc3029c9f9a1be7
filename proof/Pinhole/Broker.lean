import Pinhole.Schema

/-!
# The broker

The model of `src/disclosure/{price,release}.rs`, `src/broker` and the ledger. `step` takes one
call from admission to release. Times are in milliseconds, and prices are numbers of outcomes.
-/

namespace Pinhole

/-! ## Requests, marks and prices -/

structure Request where
  repo : Nat
  schema : Schema
  deadline : Option Nat
  fallback : Option Json
  /-- Equal for two requests that a service takes to be the same. -/
  digest : Nat

inductive Reply
  | ok (answer : Json)
  | error

/-- What an enclave does: what it writes, if it ends well, and when it is gone. -/
structure Behaviour where
  output : Option Json
  settled : Nat

def lastMark : Nat := 4800000

def marks : List Nat :=
  [100, 1000, 10000, 60000, 120000, 180000, 240000, 300000, 600000, 1200000, 2400000, lastMark]

def firstMark (elapsed : Nat) : Nat := (marks.find? (elapsed ≤ ·)).getD lastMark

/-- When the reply goes out, if the enclave was gone at `ended`. -/
def Request.mark (request : Request) (ended : Nat) : Nat := request.deadline.getD (firstMark ended)

/-- The reply when there is no answer. -/
def Request.failure (request : Request) : Reply :=
  (request.fallback.bind request.schema.validate).elim .error .ok

def Request.reply (request : Request) (enclave : Behaviour) : Reply :=
  if enclave.settled ≤ request.deadline.getD lastMark then
    (enclave.output.bind request.schema.validate).elim request.failure .ok
  else request.failure

inductive Accounting
  | standard
  | exact
  deriving DecidableEq

/-- ⌈log₂ n⌉ -/
def bitsFor (n : Nat) : Nat := if n ≤ 1 then 0 else (n - 1).log2 + 1

def Request.price (request : Request) : Accounting → Nat
  | .standard => 2 ^ (bitsFor request.schema.count + 1 + 4)
  | .exact =>
    let errors := if request.fallback.isSome then 0 else 1
    let times := if request.deadline.isSome then 1 else marks.length
    max 2 ((request.schema.count + errors) * times)

/-! ## The ledger -/

structure Run where
  caller : Nat
  number : Nat
  deriving DecidableEq

/-- All that is settled about a call before its enclave starts. -/
structure Call where
  run : Run
  /-- The time of day at admission. -/
  time : Nat
  /-- `none` if it cannot be read, or breaks a rule that is not modelled here. -/
  request : Option Request
  /-- The random delay between the mark and the release. -/
  jitter : Nat
  /-- When the caller cancels, from the start of the turn, unless it has its reply by then. -/
  cancel : Option Nat

inductive Decision
  | refused
  | kept (reply : Reply)
  | admitted (request : Request) (price : Nat)

/-- A call, and all that anyone outside its enclave sees of it. -/
structure Entry where
  call : Call
  decision : Decision
  /-- When the turn ends, from its start. -/
  ends : Nat
  /-- `none` if the call was cancelled. -/
  reply : Option Reply

/-- The broker's whole state, newest first. It is also the transcript: callers may read all of it. -/
abbrev Ledger := List Entry

/-- The ledger cannot hold a price below 1. -/
def Entry.charge (entry : Entry) (repo : Nat) : Nat :=
  match entry.decision with
  | .admitted request price => if request.repo = repo then max 1 price else 1
  | _ => 1

/-- The product of the prices of `repo`, over the calls that `counts` picks. -/
def spent (repo : Nat) (counts : Call → Bool) : Ledger → Nat
  | [] => 1
  | entry :: rest => (if counts entry.call then entry.charge repo else 1) * spent repo counts rest

/-! ## Admission -/

structure Cap where
  bits : Nat
  window : Nat

structure Policy where
  accounting : Accounting
  /-- True in a service. -/
  keepsReplies : Bool
  maxCalls : Nat
  timeout : Nat
  /-- Bits for each run, by repository. `none` is unmetered, and 0 is sealed. -/
  budget : Nat → Option Nat
  /-- The caps that all callers share, by repository. -/
  caps : Nat → List Cap
  /-- Each caller's own cap. -/
  callerCap : Nat → Option Cap

/-- The prices of the calls that `counts` picks may multiply to at most `2 ^ bits`. -/
structure Limit where
  bits : Nat
  counts : Call → Bool

def Cap.limit (cap : Cap) (now : Nat) (pays : Run → Bool) : Limit :=
  ⟨cap.bits, fun other => pays other.run && now < other.time + cap.window⟩

/-- The run's budget, the shared caps and the caller's cap. An unmetered repository has none. -/
def Policy.limits (policy : Policy) (call : Call) (repo : Nat) : List Limit :=
  match policy.budget repo with
  | none => []
  | some bits =>
    let caller := call.run.caller
    ⟨bits, (·.run = call.run)⟩
      :: (policy.caps repo).map (·.limit call.time fun _ => true)
      ++ (policy.callerCap caller).toList.map (·.limit call.time (·.caller = caller))

def Policy.allows (policy : Policy) (request : Request) : Bool :=
  request.schema.isValid
    && request.deadline.all (fun deadline => 100 ≤ deadline && deadline ≤ policy.timeout)
    && request.fallback.all (fun fallback => (request.schema.validate fallback).isSome)
    && (policy.accounting = .exact || (request.deadline.isNone && request.fallback.isNone))

/-- The reply that the run has had to the same request, validated again. For a cancelled call, that
is its failure. -/
def keptReply (ledger : Ledger) (run : Run) (request : Request) : Option Reply :=
  ledger.findSome? fun entry =>
    match entry.decision with
    | .admitted earlier _ =>
      if entry.call.run = run ∧ earlier.digest = request.digest then
        match entry.reply.getD earlier.failure with
        | .ok answer => some ((request.schema.validate answer).elim .error .ok)
        | .error => some .error
      else none
    | _ => none

/-- A refusal uses up one of the run's calls too, but a kept reply does not. -/
def callsUsed (ledger : Ledger) (run : Run) : Nat :=
  ledger.countP fun entry => entry.call.run = run && !(entry.decision matches .kept _)

def Policy.affords (policy : Policy) (ledger : Ledger) (call : Call) (repo price : Nat) : Bool :=
  callsUsed ledger call.run < policy.maxCalls
    && (policy.limits call repo).all fun limit =>
      spent repo limit.counts ledger * price ≤ 2 ^ limit.bits

def Policy.decide (policy : Policy) (ledger : Ledger) (call : Call) : Decision :=
  match call.request.filter policy.allows with
  | none => .refused
  | some request =>
    match if policy.keepsReplies then keptReply ledger call.run request else none with
    | some reply => .kept reply
    | none =>
      let price := request.price policy.accounting
      if policy.affords ledger call request.repo price then .admitted request price else .refused

/-! ## Release -/

/-- The turn lasts until the mark and the delay after it, even if the call is cancelled. -/
def release (call : Call) (decision : Decision) (mark : Nat) (reply : Reply) : Entry :=
  let ends := mark + call.jitter
  { call, decision, ends, reply := if call.cancel.any (· ≤ ends) then none else some reply }

/-- One call. `enclave` gives what an enclave over each repository would do if it were launched. -/
def step (policy : Policy) (ledger : Ledger) (call : Call) (enclave : Nat → Behaviour) : Entry :=
  match policy.decide ledger call with
  | .refused => release call .refused (firstMark 0) .error
  | .kept reply => { call, decision := .kept reply, ends := 0, reply }
  | .admitted request price =>
    let behaviour := enclave request.repo
    let ended := min behaviour.settled (call.cancel.getD behaviour.settled)
    release call (.admitted request price) (request.mark ended) (request.reply behaviour)

/-! ## A sequence of calls -/

/-- The callers together. They choose each call knowing all that has happened. -/
abbrev Strategy := Ledger → Call

/-- A repository's content with all the code that runs over it, which may do anything at all. -/
abbrev Repository := Ledger → Call → Behaviour

/-- The ledger after so many more calls. -/
def play (policy : Policy) (strategy : Strategy) (repos : Nat → Repository) : Nat → Ledger → Ledger
  | 0, ledger => ledger
  | calls + 1, ledger =>
    let call := strategy ledger
    play policy strategy repos calls (step policy ledger call (repos · ledger call) :: ledger)

/-! ## Counting transcripts -/

/-- The ledger at the end, as a function of what the one repository `repo` holds. -/
def transcript (policy : Policy) (strategy : Strategy) (others : Nat → Repository) (repo : Nat)
    (calls : Nat) (before : Ledger) (secret : Repository) : Ledger :=
  play policy strategy (fun other => if other = repo then secret else others other) calls before

/-- `f` has at most `n` different values. -/
def AtMost {α β : Type} (n : Nat) (f : α → β) : Prop :=
  ∃ values : List β, values.length ≤ n ∧ ∀ x, f x ∈ values

end Pinhole
