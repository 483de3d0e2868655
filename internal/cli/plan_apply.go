package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/preview"
)

var (
	serviceKind = corev1.SchemeGroupVersion.WithKind("Service")
	plannable   = []schema.GroupVersionKind{contextKind, unitMapKind, profileKind, deploymentKind, serviceKind}
)

type applyOptions struct {
	files                 []string
	recursive, serverSide bool
	fieldManager          string
}

// planned is one object of the files.
type planned struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Either Result says what applying it does, or Refusal why the server refuses it.
	Result  string `json:"result,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	// Users is what a UnitMap's change does to them.
	Users *preview.Moves `json:"users,omitempty"`

	manifest *unstructured.Unstructured
	// namespaceGiven is true if its Namespace is among the objects before it.
	namespaceGiven bool
	// before is nil for a new object, and after for one that is skipped, refused or unchanged.
	before, after client.Object
}

func (p *planned) String() string { return strings.ToLower(p.Kind) + "/" + p.Name }

func (a *app) readManifests(o applyOptions) (objects []*planned, err error) {
	builder := resource.NewLocalBuilder().Unstructured().Flatten()
	for _, file := range o.files {
		if file == "-" {
			builder.Stream(a.In, "stdin")
		} else {
			builder.Path(o.recursive, file)
		}
	}
	infos, err := builder.Do().Infos()
	if err != nil {
		return nil, err
	}
	given := map[[3]string]bool{}
	for _, info := range infos {
		m := info.Object.(*unstructured.Unstructured)
		p := &planned{Kind: m.GetKind(), Namespace: m.GetNamespace(), Name: m.GetName(), manifest: m}
		switch asked := *a.flags.Namespace; {
		case a.misspelt(m.GroupVersionKind()):
			return nil, fmt.Errorf("%s: %s: there is no kind %q in apiVersion %q", info.Source, p, p.Kind, m.GetAPIVersion())
		case p.Kind == "Namespace":
			p.Namespace, p.Result = "", "skipped"
		case !slices.ContainsFunc(plannable, func(kind schema.GroupVersionKind) bool { return kind.GroupKind() == m.GroupVersionKind().GroupKind() }):
			p.Result = "skipped"
		case p.Name == "":
			return nil, fmt.Errorf("%s: a %s has no metadata.name", info.Source, p.Kind)
		case slices.Contains(clusterScoped, p.Kind):
			p.Namespace = ""
		case p.Namespace == "":
			p.Namespace = a.namespace
		case asked != "" && p.Namespace != asked:
			return nil, fmt.Errorf("%s: %s is in namespace %q, and -n says %q", info.Source, p, p.Namespace, asked)
		}
		id := [3]string{p.Kind, p.Namespace, p.Name}
		if given[id] && p.Result == "" {
			return nil, fmt.Errorf("%s: %s is given twice", info.Source, p)
		}
		m.SetNamespace(p.Namespace)
		p.namespaceGiven = given[[3]string{"Namespace", "", p.Namespace}]
		objects, given[id] = append(objects, p), true
	}
	if len(objects) == 0 {
		return nil, errors.New("the files hold no objects")
	}
	return objects, nil
}

// misspelt tells a slip in kind or apiVersion from a kind to skip. Every custom group has a dot.
func (a *app) misspelt(kind schema.GroupVersionKind) bool {
	meant := slices.ContainsFunc(plannable, func(known schema.GroupVersionKind) bool {
		return strings.EqualFold(known.Kind, kind.Kind) && (known.Group == v1alpha1.GroupVersion.Group || !strings.Contains(kind.Group, "."))
	})
	// The scheme still knows the Deployments that no server does.
	retired := kind.Kind == deploymentKind.Kind && kind != deploymentKind
	allKnown := slices.ContainsFunc(plannable, func(known schema.GroupVersionKind) bool { return known.Group == kind.Group })
	return (meant || allKnown) && (retired || !a.client.Scheme().Recognizes(kind))
}

// dryApply has the server say what an object would become.
func (a *app) dryApply(ctx context.Context, p *planned, o applyOptions) error {
	if p.Result != "" {
		return nil
	}
	kind := p.manifest.GroupVersionKind()
	empty, err := a.client.Scheme().New(kind)
	if err != nil {
		return err
	}
	live, result := &unstructured.Unstructured{}, p.manifest.DeepCopy()
	live.SetGroupVersionKind(kind)
	dry := client.WithFieldValidation(client.NewDryRunClient(a.client), metav1.FieldValidationStrict)
	switch err = a.client.Get(ctx, client.ObjectKeyFromObject(p.manifest), live); {
	case apierrors.IsNotFound(err) && !notServed(err):
		p.Result, live = "would be created", nil
		if err = dry.Create(ctx, result); apierrors.IsNotFound(err) && p.namespaceGiven {
			p.Result, err = "would be created; unchecked, as its namespace doesn't exist yet", nil
		}
	case err != nil:
		return err
	default:
		p.Result, err = "would be changed", dryPatch(ctx, dry, live, result, empty, o)
	}
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) && !notServed(err) {
		p.Result, p.Refusal = "", refusal(err)
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}

	if live != nil && equality.Semantic.DeepEqual(live.Object["spec"], result.Object["spec"]) && live.GetAnnotations()[v1alpha1.AnnotationSkipSteps] == result.GetAnnotations()[v1alpha1.AnnotationSkipSteps] {
		p.Result = "has the same spec"
		return nil
	}
	if p.after, err = typed(result, empty); live != nil && err == nil {
		p.before, err = typed(live, empty)
	}
	return err
}

// refusal leaves out the whole object that the server quotes before an unknown field.
func refusal(err error) string {
	if _, cause, strict := strings.Cut(err.Error(), "strict decoding error: "); strict {
		return cause
	}
	return err.Error()
}

// dryPatch merges as `kubectl apply` does, so that a field which has left the file since it was last applied goes.
func dryPatch(ctx context.Context, dry client.Client, live, manifest *unstructured.Unstructured, empty runtime.Object, o applyOptions) error {
	wanted, wantedErr := manifest.MarshalJSON()
	current, currentErr := live.MarshalJSON()
	if err := errors.Join(wantedErr, currentErr); err != nil {
		return err
	}
	if o.serverSide {
		return dry.Patch(ctx, manifest, client.RawPatch(types.ApplyPatchType, wanted), client.FieldOwner(o.fieldManager), client.ForceOwnership)
	}
	last, patchType := []byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), types.MergePatchType
	var patch []byte
	var err error
	if live.GroupVersionKind().Group == v1alpha1.GroupVersion.Group {
		patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(last, wanted, current)
	} else {
		patchType = types.StrategicMergePatchType
		patch, err = strategicpatch.CreateThreeWayMergePatch(last, wanted, current, strategicpatch.PatchMetaFromStruct{T: reflect.TypeOf(empty).Elem()}, true)
	}
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return dry.Patch(ctx, manifest, client.RawPatch(patchType, patch))
}

func typed(object *unstructured.Unstructured, empty runtime.Object) (client.Object, error) {
	into := empty.DeepCopyObject().(client.Object)
	text, err := object.MarshalJSON()
	return into, errors.Join(err, json.Unmarshal(text, into))
}
