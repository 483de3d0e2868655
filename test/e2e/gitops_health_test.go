package e2e

import (
	"os"
	"path/filepath"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	lua "github.com/yuin/gopher-lua"
	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/test/harness"
)

// health returns what kstatus and Argo CD make of an object such as deployment/pay, as in "Current Healthy".
func health(e *harness.Env, name string) string {
	e.T.Helper()
	object := &unstructured.Unstructured{}
	e.Must(object.UnmarshalJSON([]byte(e.Kubectl("get", name, "-o", "json"))))
	computed, err := kstatus.Compute(object)
	e.Must(err)
	return computed.Status.String() + " " + argoHealth(e, object)
}

func waitHealth(e *harness.Env, name, want string) {
	e.T.Helper()
	e.Eventually(name+" is "+want, func() error { return harness.Equal(health(e, name), want) })
}

// argoHealth runs the shipped check with no more than Argo CD gives a script: the base library, and obj.
func argoHealth(e *harness.Env, object *unstructured.Unstructured) string {
	text, err := os.ReadFile(filepath.Join(e.Root, "config", "argocd", "health.yaml"))
	e.Must(err)
	var settings corev1.ConfigMap
	e.Must(yaml.UnmarshalStrict(text, &settings))
	fields, err := structpb.NewValue(object.Object)
	e.Must(err)

	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", luaValue(state, fields))
	kind := object.GroupVersionKind()
	e.Must(state.DoString(settings.Data["resource.customizations.health."+kind.Group+"_"+kind.Kind]))
	return state.GetField(state.Get(-1), "status").String()
}

func luaValue(state *lua.LState, value *structpb.Value) lua.LValue {
	table := state.NewTable()
	switch kind := value.Kind.(type) {
	case *structpb.Value_BoolValue:
		return lua.LBool(kind.BoolValue)
	case *structpb.Value_NumberValue:
		return lua.LNumber(kind.NumberValue)
	case *structpb.Value_StringValue:
		return lua.LString(kind.StringValue)
	case *structpb.Value_ListValue:
		for _, item := range kind.ListValue.Values {
			table.Append(luaValue(state, item))
		}
	case *structpb.Value_StructValue:
		for key, field := range kind.StructValue.Fields {
			table.RawSetString(key, luaValue(state, field))
		}
	default:
		return lua.LNil
	}
	return table
}
