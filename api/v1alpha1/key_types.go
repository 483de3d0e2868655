package v1alpha1

// KeyFormat says which digits a key is written in.
// +kubebuilder:validation:Enum=Decimal;Hex
type KeyFormat string

// The key formats.
const (
	KeyFormatDecimal KeyFormat = "Decimal"
	KeyFormatHex     KeyFormat = "Hex"
)

// Source is the header or cookie that a request carries a value in.
// +kubebuilder:validation:XValidation:rule="has(self.header) != has(self.cookie)",message="give either header or cookie"
type Source struct {
	// Header is the name of a request header, in any case.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:XValidation:rule="self.lowerAscii() != 'cookie'",message="name the cookie in the field `cookie`"
	// +optional
	Header string `json:"header,omitempty"`

	// Cookie is the name of a cookie. Its case matters.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[-A-Za-z0-9_.$]+$`
	// +optional
	Cookie string `json:"cookie,omitempty"`
}

// Key says where a request names its user.
type Key struct {
	Source `json:",inline"`

	// Format is Decimal (the default) for keys of digits only, or Hex for hex digits and dashes in
	// any case, such as UUIDs.
	// +optional
	Format KeyFormat `json:"format,omitempty"`
}
