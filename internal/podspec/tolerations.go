package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// defaultTolerationSeconds is how long the API server lets a pod tolerate a lost node, unless it says otherwise.
const defaultTolerationSeconds = 300

// Tolerate adds tolerations to a new pod. The API server has already added its defaults, and of two
// tolerations for one taint the first counts, so those give way.
func Tolerate(spec *corev1.PodSpec, wanted []corev1.Toleration) {
	spec.Tolerations = slices.DeleteFunc(spec.Tolerations, func(has corev1.Toleration) bool {
		return isDefault(has) && slices.ContainsFunc(wanted, func(t corev1.Toleration) bool {
			return t.Value == "" && (t.Key == "" || t.Key == has.Key) && (t.Effect == "" || t.Effect == has.Effect)
		})
	})
	spec.Tolerations = append(spec.Tolerations, MissingTolerations(spec, wanted)...)
}

func isDefault(t corev1.Toleration) bool {
	return (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable) && t.Operator == corev1.TolerationOpExists &&
		t.Effect == corev1.TaintEffectNoExecute && t.TolerationSeconds != nil && *t.TolerationSeconds == defaultTolerationSeconds
}

// MissingTolerations returns those of wanted that a pod lacks.
func MissingTolerations(spec *corev1.PodSpec, wanted []corev1.Toleration) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(wanted), func(toleration corev1.Toleration) bool {
		return slices.ContainsFunc(spec.Tolerations, func(has corev1.Toleration) bool { return has.MatchToleration(&toleration) })
	})
}

// ValidateTolerations refuses tolerations for which the API server would refuse every pod.
func ValidateTolerations(tolerations []corev1.Toleration, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, toleration := range tolerations {
		if err := validateToleration(toleration, path.Index(i)); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func validateToleration(t corev1.Toleration, path *field.Path) *field.Error {
	operators := []corev1.TolerationOperator{corev1.TolerationOpEqual, corev1.TolerationOpExists}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	keyCauses, valueCauses := validation.IsQualifiedName(t.Key), validation.IsValidLabelValue(t.Value)
	switch {
	case t.Key != "" && len(keyCauses) > 0:
		return field.Invalid(path.Child("key"), t.Key, keyCauses[0])
	case t.Operator != "" && !slices.Contains(operators, t.Operator):
		return field.NotSupported(path.Child("operator"), t.Operator, operators)
	case t.Key == "" && t.Operator != corev1.TolerationOpExists:
		return field.Invalid(path.Child("operator"), t.Operator, "must be Exists when key is empty")
	case t.Operator == corev1.TolerationOpExists && t.Value != "":
		return field.Forbidden(path.Child("value"), "Exists takes no value")
	case len(valueCauses) > 0:
		return field.Invalid(path.Child("value"), t.Value, valueCauses[0])
	case t.Effect != "" && !slices.Contains(effects, t.Effect):
		return field.NotSupported(path.Child("effect"), t.Effect, effects)
	case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		return field.Forbidden(path.Child("tolerationSeconds"), "only the effect NoExecute has a time limit")
	}
	return nil
}
