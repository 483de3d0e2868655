package v1alpha1

// Operator says how a constraint compares a label with its values.
// +kubebuilder:validation:Enum=In;NotIn;Equal;NotEqual;MatchRegex;Exists;DoesNotExist;Gt;Lt
type Operator string

// The constraint operators.
const (
	OperatorIn           Operator = "In"
	OperatorNotIn        Operator = "NotIn"
	OperatorEqual        Operator = "Equal"
	OperatorNotEqual     Operator = "NotEqual"
	OperatorMatchRegex   Operator = "MatchRegex"
	OperatorExists       Operator = "Exists"
	OperatorDoesNotExist Operator = "DoesNotExist"
	OperatorGt           Operator = "Gt"
	OperatorLt           Operator = "Lt"
)

// Scope says whose label a constraint reads.
// +kubebuilder:validation:Enum=Node;Pod
type Scope string

// The constraint scopes.
const (
	ScopeNode Scope = "Node"
	ScopePod  Scope = "Pod"
)

// Constraint tests one label of a node or of a pod.
// +kubebuilder:validation:XValidation:rule="!(has(self.value) && has(self.values))",message="give either value or values, not both"
type Constraint struct {
	// Key is the label to test. region, zone, node-id, instance-type and gpu-model stand for the
	// well-known node labels. biz-version is the pod's label biz-version, else
	// app.kubernetes.io/version, else version. Any other key is a label as written.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key"`

	// Operator compares the label with the values. MatchRegex takes RE2 patterns that must match the
	// whole value, and Gt and Lt take one integer. NotIn and NotEqual also hold where the label is missing.
	Operator Operator `json:"operator"`

	// Value is short for a list of one value.
	// +optional
	Value *Text `json:"value,omitempty"`

	// Values are the operands. With several, In and MatchRegex hold if any of them matches.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=atomic
	// +optional
	Values []Text `json:"values,omitempty"`

	// Scope says whose label Key is. The default is Pod for biz-version and Node for all other keys.
	// +optional
	Scope Scope `json:"scope,omitempty"`

	// Preference turns a node requirement into a preference of this weight.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	Preference int32 `json:"preference,omitempty"`
}
