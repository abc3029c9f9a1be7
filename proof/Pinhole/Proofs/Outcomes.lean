import Pinhole.Broker
import Pinhole.Proofs.Answers

/-! One call has at most as many outcomes as its price. -/

namespace Pinhole

variable {α β γ : Type} {m n : Nat} {f : α → β}

theorem AtMost.mono (h : AtMost m f) (le : m ≤ n) : AtMost n f :=
  have ⟨values, short, all⟩ := h
  ⟨values, Nat.le_trans short le, all⟩

theorem AtMost.of_constant (value : β) (h : ∀ x, f x = value) : AtMost 1 f :=
  ⟨[value], by simp, by simp [h]⟩

/-- What is worked out from few values has no more. -/
theorem AtMost.map (h : AtMost n f) (g : β → γ) : AtMost n fun x => g (f x) :=
  have ⟨values, short, all⟩ := h
  ⟨values.map g, by simpa, fun x => List.mem_map_of_mem (all x)⟩

theorem AtMost.restrict (h : AtMost n f) (g : γ → α) : AtMost n fun x => f (g x) :=
  have ⟨values, short, all⟩ := h
  ⟨values, short, fun x => all (g x)⟩

/-- If `n + 1` inputs give values that can be told apart, there are more than `n`. -/
theorem not_atMost (input : Nat → α) (view : β → γ)
    (distinct : ((List.range (n + 1)).map fun i => view (f (input i))).Nodup) : ¬ AtMost n f := by
  intro few
  obtain ⟨values, short, all⟩ := few.map view
  have := distinct.length_le_of_subset (l₂ := values) (by grind)
  simp at this
  omega

/-- If each of `m` first steps leaves at most `n` ways to go on, there are `m * n` in all. -/
theorem AtMost.andThen {g : β → α → γ} (first : AtMost m f) (next : ∀ x, AtMost n (g (f x))) :
    AtMost (m * n) fun x => g (f x) x := by
  obtain ⟨values, short, all⟩ := first
  suffices ∀ values : List β, ∃ ends : List γ,
      ends.length ≤ values.length * n ∧ ∀ x, f x ∈ values → g (f x) x ∈ ends by
    obtain ⟨ends, few, covers⟩ := this values
    exact ⟨ends, Nat.le_trans few (Nat.mul_le_mul_right n short), fun x => covers x (all x)⟩
  intro values
  induction values with
  | nil => exact ⟨[], by simp, by simp⟩
  | cons value rest ih =>
    obtain ⟨ends, few, covers⟩ := ih
    by_cases reached : ∃ x, f x = value
    · obtain ⟨x, rfl⟩ := reached
      obtain ⟨more, _, _⟩ := next x
      exact ⟨more ++ ends, by simp [Nat.succ_mul]; omega, by grind⟩
    · exact ⟨ends, by simp [Nat.succ_mul]; omega, by grind⟩

theorem few_marks (request : Request) :
    AtMost (if request.deadline.isSome then 1 else marks.length) request.mark := by
  unfold Request.mark
  cases request.deadline with
  | some deadline => exact .of_constant deadline fun _ => rfl
  | none =>
    refine ⟨marks, by simp, fun ended => ?_⟩
    show (marks.find? (ended ≤ ·)).getD lastMark ∈ marks
    cases found : marks.find? (ended ≤ ·) with
    | none => simp [marks]
    | some mark => exact List.mem_of_find?_eq_some found

theorem few_replies {policy : Policy} {request : Request} (allowed : policy.allows request) :
    AtMost (request.schema.count + if request.fallback.isSome then 0 else 1) request.reply := by
  let replies :=
    request.schema.answers.map Reply.ok ++ if request.fallback.isSome then [] else [.error]
  have answer {output answer} (h : request.schema.validate output = some answer) :
      .ok answer ∈ replies :=
    List.mem_append_left _ (List.mem_map_of_mem (Schema.listed _ _ _ h))
  have failure : request.failure ∈ replies := by
    unfold Request.failure
    cases given : request.fallback with
    | none => simp [replies, given]
    | some fallback =>
      have fits : (request.schema.validate fallback).isSome := by simp_all [Policy.allows]
      obtain ⟨_, valid⟩ := Option.isSome_iff_exists.1 fits
      simpa [valid] using answer valid
  refine ⟨replies, by grind [Schema.length_answers], fun enclave => ?_⟩
  unfold Request.reply
  split
  · cases written : enclave.output.bind request.schema.validate with
    | none => exact failure
    | some _ =>
      obtain ⟨_, _, valid⟩ := Option.bind_eq_some_iff.1 written
      exact answer valid
  · exact failure

theorem le_pow_bitsFor (n : Nat) : n ≤ 2 ^ bitsFor n := by
  have := Nat.lt_log2_self (n := n - 1)
  unfold bitsFor
  split <;> omega

/-- The price covers each pair of a reply and a mark. -/
theorem few_outcomes {policy : Policy} {request : Request} (allowed : policy.allows request) :
    AtMost (request.price policy.accounting)
      fun (ended, enclave) => (request.mark ended, request.reply enclave) := by
  have pairs := ((few_replies allowed).restrict Prod.snd).andThen
    (g := fun reply (it : Nat × Behaviour) => (request.mark it.1, reply))
    fun _ => ((few_marks request).restrict Prod.fst).map (·, _)
  refine pairs.mono ?_
  cases policy.accounting with
  | exact => exact Nat.le_max_right ..
  | standard =>
    have := le_pow_bitsFor request.schema.count
    have := Nat.two_pow_pos (bitsFor request.schema.count)
    have twelve : marks.length = 12 := rfl
    simp only [Request.price, Nat.pow_add, twelve]
    split <;> split <;> omega

end Pinhole
