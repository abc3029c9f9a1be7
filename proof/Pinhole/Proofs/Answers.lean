import Pinhole.Schema

/-! Lists a schema's answers, and shows that the list is what `count` counts and `validate` gives. -/

namespace Pinhole.Schema

/-- Each of `heads` in front of each of `tails`. -/
def conses {α : Type} (heads : List α) (tails : List (List α)) : List (List α) :=
  heads.flatMap fun head => tails.map (head :: ·)

theorem mem_conses {α : Type} {heads : List α} {tails : List (List α)} {list : List α} :
    list ∈ conses heads tails ↔ ∃ head ∈ heads, ∃ tail ∈ tails, head :: tail = list := by
  simp [conses]

theorem length_conses {α : Type} (heads : List α) (tails : List (List α)) :
    (conses heads tails).length = heads.length * tails.length := by
  induction heads <;> simp_all [conses, Nat.succ_mul, Nat.add_comm]

theorem nodup_map {α β : Type} {f : α → β} {list : List α} (distinct : list.Nodup)
    (injective : ∀ a b, f a = f b → a = b) : (list.map f).Nodup :=
  List.Pairwise.map f (fun a b ne eq => ne (injective a b eq)) distinct

theorem nodup_conses {α : Type} {heads : List α} {tails : List (List α)} (h : heads.Nodup)
    (t : tails.Nodup) : (conses heads tails).Nodup := by
  refine List.pairwise_flatMap.2 ⟨fun _ _ => nodup_map t (by simp), List.Pairwise.imp ?_ h⟩
  intro a b ne
  grind

mutual
  def answers : Schema → List Json
    | enum values => values.map .literal
    | integer minimum maximum =>
      (List.range (maximum + 1 - minimum).toNat).map fun (n : Nat) =>
        .literal (.integer (minimum + n))
    | tuple items => (itemAnswers items).map .array
    | object fields => (fieldAnswers fields).map .object
    | union variants => variantAnswers variants

  def itemAnswers : List Schema → List (List Json)
    | [] => [[]]
    | item :: rest => conses (answers item) (itemAnswers rest)

  def fieldAnswers : List (String × Schema) → List (List (String × Json))
    | [] => [[]]
    | (name, field) :: rest => conses ((answers field).map (name, ·)) (fieldAnswers rest)

  def variantAnswers : List (String × Schema) → List Json
    | [] => []
    | (tag, variant) :: rest => (answers variant).map (tagged tag) ++ variantAnswers rest
end

/-! ## The list is as long as the count -/

mutual
  theorem length_answers : ∀ schema, (answers schema).length = count schema
    | enum _ | integer _ _ => by simp [answers, count]
    | tuple items => by simp [answers, count, length_items items]
    | object fields => by simp [answers, count, length_fields fields]
    | union variants => by simp [answers, count, length_variants variants]

  theorem length_items : ∀ items, (itemAnswers items).length = countItems items
    | [] => rfl
    | item :: rest => by
      simp [itemAnswers, countItems, length_conses, length_answers item, length_items rest]

  theorem length_fields : ∀ fields, (fieldAnswers fields).length = countFields fields
    | [] => rfl
    | (_, field) :: rest => by
      simp [fieldAnswers, countFields, length_conses, length_answers field, length_fields rest]

  theorem length_variants : ∀ variants, (variantAnswers variants).length = countVariants variants
    | [] => rfl
    | (_, variant) :: rest => by
      simp [variantAnswers, countVariants, length_answers variant, length_variants rest]
end

/-! ## The validator gives nothing that is not in the list -/

mutual
  theorem listed : ∀ schema output answer, validate schema output = some answer →
      answer ∈ answers schema
    | enum _, output, _, h => by cases output <;> grind [validate, answers]
    | integer minimum _, output, _, h => by
      rcases output with (_ | _ | n | _) | _ | _ | _ <;> simp [validate] at h
      simp only [answers, List.mem_map, List.mem_range]
      exact ⟨(n - minimum).toNat, by omega, by grind⟩
    | tuple items, output, _, h => by
      have := listed_items items
      cases output <;> simp [validate] at h
      grind [answers]
    | object fields, output, _, h => by
      have := listed_fields fields
      cases output <;> simp [validate] at h
      grind [answers]
    | union variants, output, _, h => by
      cases output <;> simp only [validate, reduceCtorEq] at h
      split at h
      · exact listed_variants variants _ _ _ h
      · contradiction

  theorem listed_items : ∀ items outputs answer, validateItems items outputs = some answer →
      answer ∈ itemAnswers items
    | [], outputs, _, h => by cases outputs <;> simp_all [validateItems, itemAnswers]
    | _ :: _, [], _, h => by simp [validateItems] at h
    | item :: rest, _ :: _, _, h => by
      simp [validateItems, Option.bind_eq_some_iff] at h
      obtain ⟨head, ok, tail, oks, rfl⟩ := h
      exact mem_conses.2 ⟨head, listed item _ _ ok, tail, listed_items rest _ _ oks, rfl⟩

  theorem listed_fields : ∀ fields members answer, validateFields fields members = some answer →
      answer ∈ fieldAnswers fields
    | [], _, _, h => by simp_all [validateFields, fieldAnswers]
    | (name, field) :: rest, _, _, h => by
      simp [validateFields, Option.bind_eq_some_iff] at h
      obtain ⟨_, _, head, ok, tail, oks, rfl⟩ := h
      exact mem_conses.2 ⟨(name, head), List.mem_map_of_mem (listed field _ _ ok), tail,
        listed_fields rest _ _ oks, rfl⟩

  theorem listed_variants : ∀ variants tag value answer,
      validateVariant variants tag value = some answer → answer ∈ variantAnswers variants
    | [], _, _, _, h => by simp [validateVariant] at h
    | (_, variant) :: rest, tag, value, answer, h => by
      have := listed variant value
      have := listed_variants rest tag value answer
      simp only [validateVariant] at h
      split at h <;> simp_all [variantAnswers]
      grind
end

/-! ## The validator accepts all that is in the list, and leaves it as it is -/

theorem length_of_mem_fields : ∀ fields answer, answer ∈ fieldAnswers fields →
    answer.length = fields.length
  | [], _, h => by simp_all [fieldAnswers]
  | _ :: rest, _, h => by
    obtain ⟨_, _, tail, mem, rfl⟩ := mem_conses.1 h
    simp [length_of_mem_fields rest tail mem]

/-- A member that is no field of the schema makes no difference to the fields. -/
theorem validateFields_skip (name : String) (value : Json) (members : List (String × Json)) :
    ∀ fields, name ∉ fields.map (·.1) →
      validateFields fields ((name, value) :: members) = validateFields fields members
  | [], _ => by simp [validateFields]
  | (other, _) :: rest, h => by
    have differs : (other == name) = false := by grind
    simp [validateFields, List.lookup, differs,
      validateFields_skip name value members rest (by grind)]

theorem tag_of_mem_variants : ∀ variants answer, answer ∈ variantAnswers variants →
    ∃ tag ∈ variants.map (·.1), ∃ value, answer = tagged tag value
  | [], _, h => by simp [variantAnswers] at h
  | (_, _) :: rest, answer, h => by
    have := tag_of_mem_variants rest answer
    grind [variantAnswers]

theorem tagged_inj {a b : String} {x y : Json} : tagged a x = tagged b y ↔ a = b ∧ x = y := by
  simp [tagged]

theorem valid_cons {name : String} {schema : Schema} {rest : List (String × Schema)}
    (h : areValidAndDistinct ((name, schema) :: rest)) :
    isValid schema ∧ name ∉ rest.map (·.1) ∧ areValidAndDistinct rest := by
  simpa only [areValidAndDistinct, Bool.and_eq_true, decide_eq_true_eq, and_assoc] using h

mutual
  theorem accepted : ∀ schema, isValid schema → ∀ answer ∈ answers schema,
      validate schema answer = some answer
    | enum _, _ => fun _ mem => by
      obtain ⟨_, listed, rfl⟩ := List.mem_map.1 mem
      simp [validate, listed]
    | integer _ _, _ => fun _ mem => by
      obtain ⟨_, below, rfl⟩ := List.mem_map.1 mem
      have := List.mem_range.1 below
      simp [validate]
      omega
    | tuple items, valid => fun _ mem => by
      obtain ⟨_, listed, rfl⟩ := List.mem_map.1 mem
      simp [validate, accepted_items items (by simpa [isValid] using valid) _ listed]
    | object fields, valid => fun _ mem => by
      obtain ⟨_, listed, rfl⟩ := List.mem_map.1 mem
      simp [validate, accepted_fields fields (by simp_all [isValid]) _ listed,
        length_of_mem_fields fields _ listed]
    | union variants, valid => fun answer mem => by
      obtain ⟨tag, _, value, rfl⟩ := tag_of_mem_variants variants answer mem
      have := accepted_variants variants (by simp_all [isValid]) tag value mem
      simpa [validate, tagged, List.lookup] using this

  theorem accepted_items : ∀ items, areValid items → ∀ answer ∈ itemAnswers items,
      validateItems items answer = some answer
    | [], _, _, h => by simp_all [itemAnswers, validateItems]
    | item :: rest, valid, _, h => by
      simp [areValid] at valid
      obtain ⟨head, mem, tail, mems, rfl⟩ := mem_conses.1 h
      simp [validateItems, accepted item valid.1 head mem, accepted_items rest valid.2 tail mems]

  theorem accepted_fields : ∀ fields, areValidAndDistinct fields → ∀ answer ∈ fieldAnswers fields,
      validateFields fields answer = some answer
    | [], _, _, h => by simp_all [fieldAnswers, validateFields]
    | (name, field) :: rest, valid, _, h => by
      obtain ⟨first, fresh, others⟩ := valid_cons valid
      obtain ⟨_, member, tail, mems, rfl⟩ := mem_conses.1 h
      obtain ⟨head, mem, rfl⟩ := List.mem_map.1 member
      simp [validateFields, accepted field first head mem,
        validateFields_skip name head tail rest fresh, accepted_fields rest others tail mems]

  theorem accepted_variants : ∀ variants, areValidAndDistinct variants → ∀ tag value,
      tagged tag value ∈ variantAnswers variants →
        validateVariant variants tag value = some (tagged tag value)
    | [], _, _, _, h => by simp [variantAnswers] at h
    | (name, variant) :: rest, valid, tag, value, h => by
      obtain ⟨first, fresh, others⟩ := valid_cons valid
      rcases List.mem_append.1 h with here | later
      · obtain ⟨_, mem, same⟩ := List.mem_map.1 here
        obtain ⟨rfl, rfl⟩ := tagged_inj.1 same
        simp [validateVariant, accepted variant first _ mem]
      · obtain ⟨_, mem, _, same⟩ := tag_of_mem_variants rest _ later
        have differs : tag ≠ name := by grind [tagged_inj]
        simp [validateVariant, differs, accepted_variants rest others tag value later]
end

/-! ## Nothing is in the list twice -/

mutual
  theorem distinct : ∀ schema, isValid schema → (answers schema).Nodup
    | enum _, valid => nodup_map (by simp_all [isValid]) (by simp)
    | integer _ _, _ => nodup_map List.nodup_range (by simp; omega)
    | tuple items, valid => nodup_map (distinct_items items (by simp_all [isValid])) (by simp)
    | object fields, valid => nodup_map (distinct_fields fields (by simp_all [isValid])) (by simp)
    | union variants, valid => distinct_variants variants (by simp_all [isValid])

  theorem distinct_items : ∀ items, areValid items → (itemAnswers items).Nodup
    | [], _ => by simp [itemAnswers]
    | item :: rest, valid => by
      simp [areValid] at valid
      exact nodup_conses (distinct item valid.1) (distinct_items rest valid.2)

  theorem distinct_fields : ∀ fields, areValidAndDistinct fields → (fieldAnswers fields).Nodup
    | [], _ => by simp [fieldAnswers]
    | (_, field) :: rest, valid =>
      have ⟨first, _, others⟩ := valid_cons valid
      nodup_conses (nodup_map (distinct field first) (by simp)) (distinct_fields rest others)

  theorem distinct_variants : ∀ variants, areValidAndDistinct variants →
      (variantAnswers variants).Nodup
    | [], _ => by simp [variantAnswers]
    | (_, variant) :: rest, valid => by
      obtain ⟨first, fresh, others⟩ := valid_cons valid
      refine List.nodup_append.2 ⟨nodup_map (distinct variant first) (by simp [tagged_inj]),
        distinct_variants rest others, fun _ here _ later => ?_⟩
      obtain ⟨_, _, rfl⟩ := List.mem_map.1 here
      obtain ⟨_, mem, _, rfl⟩ := tag_of_mem_variants rest _ later
      grind [tagged_inj]
end

end Pinhole.Schema
