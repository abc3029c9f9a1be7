import Pinhole.Proofs.Outcomes

/-!
The induction of `docs/bound.md`, for calls that are each paid from one of several accounts. An
account is a run's budget, or one window of a cap.
-/

namespace Pinhole

variable {policy : Policy} {ledger : Ledger} {call : Call} {repo price : Nat}

theorem charge_pos (entry : Entry) (repo : Nat) : 0 < entry.charge repo := by
  grind [Entry.charge]

theorem spent_pos (repo : Nat) (counts : Call → Bool) : ∀ ledger, 0 < spent repo counts ledger
  | [] => Nat.one_pos
  | entry :: rest => Nat.mul_pos (by grind [charge_pos]) (spent_pos repo counts rest)

theorem spent_mono {few many : Call → Bool} (h : ∀ call, few call → many call) :
    ∀ ledger, spent repo few ledger ≤ spent repo many ledger
  | [] => Nat.le_refl _
  | entry :: rest => Nat.mul_le_mul (by grind [charge_pos entry repo]) (spent_mono h rest)

/-- The call is paid from `account`, and admission checks a limit that is at least as strict. -/
def Policy.Charges (policy : Policy) (repo : Nat) (call : Call) (account : Limit) : Prop :=
  account.counts call ∧ ∃ limit ∈ policy.limits call repo,
    limit.bits = account.bits ∧ ∀ other, account.counts other → limit.counts other

theorem admitted {request : Request} (h : policy.decide ledger call = .admitted request price) :
    policy.allows request ∧ price = request.price policy.accounting
      ∧ policy.affords ledger call request.repo price := by
  unfold Policy.decide at h
  split at h
  · contradiction
  · rename_i asked
    have := (Option.filter_eq_some_iff.1 asked).2
    grind

theorem fits {account : Limit} (charges : policy.Charges repo call account)
    (affords : policy.affords ledger call repo price) :
    spent repo account.counts ledger * price ≤ 2 ^ account.bits := by
  obtain ⟨_, limit, checked, bits, stricter⟩ := charges
  simp only [Policy.affords, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq] at affords
  exact bits ▸ Nat.le_trans (Nat.mul_le_mul_right _ (spent_mono stricter _)) (affords.2 _ checked)

/-- The highest price that an account can still pay. -/
def room (repo : Nat) (ledger : Ledger) (account : Limit) : Nat :=
  max 1 (2 ^ account.bits / spent repo account.counts ledger)

def rooms (repo : Nat) (ledger : Ledger) : List Limit → Nat
  | [] => 1
  | account :: rest => room repo ledger account * rooms repo ledger rest

theorem rooms_pos : ∀ accounts, 0 < rooms repo ledger accounts
  | [] => Nat.one_pos
  | _ :: rest => Nat.mul_pos (by grind [room]) (rooms_pos rest)

theorem rooms_le : ∀ accounts, rooms repo ledger accounts ≤ 2 ^ (accounts.map (·.bits)).sum
  | [] => Nat.le_refl _
  | account :: rest => by
    rw [List.map_cons, List.sum_cons, Nat.pow_add]
    exact Nat.mul_le_mul (Nat.max_le.2 ⟨Nat.two_pow_pos _, Nat.div_le_self ..⟩) (rooms_le rest)

/-- Nothing is ever refunded. -/
theorem room_shrinks (entry : Entry) (account : Limit) :
    room repo (entry :: ledger) account ≤ room repo ledger account := by
  have grows : spent repo account.counts ledger ≤ spent repo account.counts (entry :: ledger) :=
    Nat.le_mul_of_pos_left _ (by grind [charge_pos])
  have := Nat.div_le_div_left (a := 2 ^ account.bits) grows (spent_pos ..)
  grind [room]

theorem rooms_shrink (entry : Entry) :
    ∀ accounts, rooms repo (entry :: ledger) accounts ≤ rooms repo ledger accounts
  | [] => Nat.le_refl _
  | _ :: rest => Nat.mul_le_mul (room_shrinks ..) (rooms_shrink entry rest)

/-- A charge divides the room of the account that pays it. -/
theorem rooms_divide {entry : Entry} {account : Limit} (pays : account.counts entry.call)
    (fits : spent repo account.counts ledger * entry.charge repo ≤ 2 ^ account.bits) :
    ∀ accounts, account ∈ accounts →
      rooms repo (entry :: ledger) accounts * entry.charge repo ≤ rooms repo ledger accounts
  | first :: rest, mem => by
    rcases List.mem_cons.1 mem with rfl | later
    · rw [rooms, Nat.mul_right_comm]
      refine Nat.mul_le_mul ?_ (rooms_shrink entry rest)
      have some := Nat.div_pos fits (Nat.mul_pos (spent_pos ..) (charge_pos ..))
      rw [room, spent, if_pos pays, Nat.mul_comm (entry.charge repo), Nat.max_eq_right some,
        ← Nat.div_div_eq_div_mul]
      exact Nat.le_trans (Nat.div_mul_le_self ..) (Nat.le_max_right ..)
    · rw [rooms, Nat.mul_assoc]
      exact Nat.mul_le_mul (room_shrinks ..) (rooms_divide pays fits rest later)

/-- A call has at most some number of outcomes, and each of them divides the room by that number. -/
theorem step_bound {accounts : List Limit} {account : Limit} (mem : account ∈ accounts)
    (charges : policy.Charges repo call account) (others : Nat → Behaviour) :
    let entry secret :=
      step policy ledger call fun other => if other = repo then secret else others other
    ∃ outcomes, 0 < outcomes ∧ AtMost outcomes entry ∧ ∀ secret,
      rooms repo (entry secret :: ledger) accounts * outcomes ≤ rooms repo ledger accounts := by
  intro entry
  by_cases launched : ∃ request price,
      policy.decide ledger call = .admitted request price ∧ request.repo = repo
  · obtain ⟨request, price, decision, rfl⟩ := launched
    obtain ⟨allowed, priced, affords⟩ := admitted decision
    have positive : 0 < price := by
      rw [priced]
      cases policy.accounting
      · exact Nat.two_pow_pos _
      · exact Nat.lt_of_lt_of_le Nat.two_pos (Nat.le_max_left ..)
    refine ⟨price, positive, ?_, fun secret => ?_⟩
    · have := ((priced ▸ few_outcomes allowed).restrict fun it : Behaviour =>
        (min it.settled (call.cancel.getD it.settled), it)).map
          fun (mark, reply) => release call (.admitted request price) mark reply
      simpa [entry, step, decision] using this
    · have charge : (entry secret).charge request.repo = price := by
        simp [entry, step, decision, release, Entry.charge]; omega
      have same : (entry secret).call = call := by simp [entry, step, decision, release]
      rw [← charge]
      exact rooms_divide (same.symm ▸ charges.1) (charge ▸ fits charges affords) accounts mem
  · refine ⟨1, Nat.one_pos, .of_constant (step policy ledger call others) fun secret => ?_,
      fun _ => by simpa using rooms_shrink _ accounts⟩
    simp only [entry, step]
    split <;> grind

theorem play_bound {strategy : Strategy} {accounts : List Limit} (others : Nat → Repository)
    (paid : ∀ ledger, ∃ account ∈ accounts, policy.Charges repo (strategy ledger) account) :
    ∀ calls ledger,
      AtMost (rooms repo ledger accounts) (transcript policy strategy others repo calls ledger)
  | 0, ledger => (AtMost.of_constant ledger fun _ => rfl).mono (rooms_pos _)
  | calls + 1, ledger => by
    obtain ⟨account, mem, charges⟩ := paid ledger
    obtain ⟨outcomes, positive, few, divides⟩ :=
      step_bound (ledger := ledger) mem charges (others · ledger (strategy ledger))
    have all := (few.restrict fun secret : Repository => secret ledger (strategy ledger)).andThen
      (g := fun entry => transcript policy strategy others repo calls (entry :: ledger))
      fun _ =>
        (play_bound others paid calls _).mono ((Nat.le_div_iff_mul_le positive).2 (divides _))
    obtain ⟨values, short, covers⟩ := all.mono (Nat.mul_div_le ..)
    refine ⟨values, short, fun secret => ?_⟩
    have pick (other : Nat) (call : Call) :
        (if other = repo then secret else others other) ledger call
          = if other = repo then secret ledger call else others other ledger call := by
      split <;> rfl
    simpa only [transcript, play, pick] using covers secret

/-- Accounts of `bits` each, one for each of `names`. -/
theorem accounts_bound {ι : Type} {strategy : Strategy} {others : Nat → Repository}
    {calls bits : Nat} (names : List ι) (counts : ι → Call → Bool)
    (paid : ∀ ledger, ∃ name ∈ names, policy.Charges repo (strategy ledger) ⟨bits, counts name⟩) :
    AtMost (2 ^ (names.length * bits)) (transcript policy strategy others repo calls ledger) := by
  let accounts := names.map fun name => Limit.mk bits (counts name)
  have total : (accounts.map (·.bits)).sum = names.length * bits := by
    simp [accounts, Function.comp_def, List.map_const']
  refine (play_bound (accounts := accounts) others (fun ledger => ?_) calls ledger).mono
    (total ▸ rooms_le accounts)
  obtain ⟨name, mem, charges⟩ := paid ledger
  exact ⟨_, List.mem_map_of_mem mem, charges⟩

/-- A cap's limit covers the stretch of time, as long as its window, in which the call falls. -/
theorem windows_bound {strategy : Strategy} {others : Nat → Repository} {calls start windows : Nat}
    (cap : Cap) (pays : Run → Bool)
    (checked : ∀ ledger, pays (strategy ledger).run ∧
      cap.limit (strategy ledger).time pays ∈ policy.limits (strategy ledger) repo)
    (within : ∀ ledger, start ≤ (strategy ledger).time ∧
      (strategy ledger).time < start + windows * cap.window) :
    AtMost (2 ^ (windows * cap.bits)) (transcript policy strategy others repo calls ledger) := by
  rw [← List.length_range (n := windows)]
  refine accounts_bound _ (fun n call => pays call.run && start + n * cap.window ≤ call.time)
    fun ledger => ?_
  obtain ⟨payer, limit⟩ := checked ledger
  obtain ⟨early, late⟩ := within ledger
  have positive : 0 < cap.window := Nat.pos_of_ne_zero (by grind)
  let since := (strategy ledger).time - start
  have := Nat.div_mul_le_self since cap.window
  have := Nat.lt_div_mul_add (a := since) positive
  refine ⟨since / cap.window, List.mem_range.2 ((Nat.div_lt_iff_lt_mul positive).2 (by omega)),
    by simp [payer]; omega, _, limit, rfl, ?_⟩
  simp +contextual [Cap.limit]
  omega

end Pinhole
