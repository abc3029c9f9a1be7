/-!
# Schemas

The model of `src/disclosure/{schema,answer}.rs`: how many answers a schema counts, and the
validator, which turns an enclave's output into an answer.
-/

namespace Pinhole

inductive Literal
  | null
  | bool (value : Bool)
  | integer (value : Int)
  | string (value : String)
  deriving DecidableEq

/-- A parsed JSON value. An object's members are in order, so two orders are two values. -/
inductive Json
  | literal (value : Literal)
  /-- A number that is not whole. No schema accepts one. -/
  | fraction
  | array (elements : List Json)
  | object (members : List (String × Json))
  deriving Nonempty

inductive Schema
  | enum (values : List Literal)
  | integer (minimum maximum : Int)
  | tuple (items : List Schema)
  | object (fields : List (String × Schema))
  | union (variants : List (String × Schema))

namespace Schema

def boolean : Schema := enum [.bool false, .bool true]

def array (item : Schema) (length : Nat) : Schema := tuple (List.replicate length item)

mutual
  /-- The number of answers, from which the price is worked out. -/
  def count : Schema → Nat
    | enum values => values.length
    | integer minimum maximum => (maximum + 1 - minimum).toNat
    | tuple items => countItems items
    | object fields => countFields fields
    | union variants => countVariants variants

  def countItems : List Schema → Nat
    | [] => 1
    | item :: rest => count item * countItems rest

  def countFields : List (String × Schema) → Nat
    | [] => 1
    | (_, field) :: rest => count field * countFields rest

  def countVariants : List (String × Schema) → Nat
    | [] => 0
    | (_, variant) :: rest => count variant + countVariants rest
end

/-- An answer of a union. -/
def tagged (tag : String) (value : Json) : Json :=
  .object [("tag", .literal (.string tag)), ("value", value)]

mutual
  /-- The answer that an output stands for, written afresh in the schema's own order. -/
  def validate : Schema → Json → Option Json
    | enum values, .literal value => if value ∈ values then some (.literal value) else none
    | integer minimum maximum, .literal (.integer n) =>
      if minimum ≤ n ∧ n ≤ maximum then some (.literal (.integer n)) else none
    | tuple items, .array elements => (validateItems items elements).map .array
    | object fields, .object members =>
      if members.length = fields.length then (validateFields fields members).map .object else none
    | union variants, .object members =>
      match members.length, members.lookup "tag", members.lookup "value" with
      | 2, some (.literal (.string tag)), some value => validateVariant variants tag value
      | _, _, _ => none
    | _, _ => none

  def validateItems : List Schema → List Json → Option (List Json)
    | [], [] => some []
    | item :: items, element :: elements =>
      return (← validate item element) :: (← validateItems items elements)
    | _, _ => none

  def validateFields : List (String × Schema) → List (String × Json) → Option (List (String × Json))
    | [], _ => some []
    | (name, field) :: rest, members =>
      return (name, ← validate field (← members.lookup name)) :: (← validateFields rest members)

  def validateVariant : List (String × Schema) → String → Json → Option Json
    | [], _, _ => none
    | (name, variant) :: rest, tag, value =>
      if tag = name then (validate variant value).map (tagged name)
      else validateVariant rest tag value
end

mutual
  /-- What the parser demands, apart from its limits on size: no choice is empty, and no value,
  field or tag appears twice. -/
  def isValid : Schema → Bool
    | enum values => !values.isEmpty && values.Nodup
    | integer minimum maximum => minimum ≤ maximum
    | tuple items => areValid items
    | object named | union named => !named.isEmpty && areValidAndDistinct named

  def areValid : List Schema → Bool
    | [] => true
    | item :: rest => isValid item && areValid rest

  def areValidAndDistinct : List (String × Schema) → Bool
    | [] => true
    | (name, schema) :: rest =>
      isValid schema && name ∉ rest.map (·.1) && areValidAndDistinct rest
end

end Schema
end Pinhole
