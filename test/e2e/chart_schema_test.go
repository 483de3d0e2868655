package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/test/sandbox"
)

type valueSchema struct {
	Properties map[string]valueSchema `json:"properties"`
	Type       json.RawMessage        `json:"type"`
	Ref        string                 `json:"$ref"`
	Enum       json.RawMessage        `json:"enum"`
	Additional json.RawMessage        `json:"additionalProperties"`
}

func (s valueSchema) mustCover(t *testing.T, path string, value json.RawMessage) {
	if s.Type == nil && s.Ref == "" && s.Enum == nil {
		t.Errorf("values.schema.json lacks %s", path)
		return
	}
	var keys map[string]json.RawMessage
	if s.Ref != "" || json.Unmarshal(value, &keys) != nil {
		return
	}
	if len(keys) > 0 && string(s.Additional) != "false" {
		t.Errorf("values.schema.json lets misspelt keys into %s", path)
	}
	for key, inner := range keys {
		s.Properties[key].mustCover(t, path+"."+key, inner)
	}
}

func TestChartSchemaCoversEveryValue(t *testing.T) {
	t.Parallel()
	var schema valueSchema
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(shared.Root, sandbox.Chart, name))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	values, err := yaml.YAMLToJSON(read("values.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(read("values.schema.json"), &schema); err != nil {
		t.Fatal(err)
	}
	schema.mustCover(t, ".Values", values)
}

func TestChartRefusesBadValuesWithPathAndCause(t *testing.T) {
	e := parallel(t)
	causes := map[string]string{
		"controller.replica=3":       `'/controller': additional properties 'replica' not allowed`,
		"scheduler.replicas=two":     `'/scheduler/replicas': got string, want integer`,
		"scheduler.qps=0":            `'/scheduler/qps': minimum: got 0, want 1`,
		"controller.logLevel=loud":   `'/controller/logLevel': value must be one of 'error', 'info', 'debug'`,
		"mesh.propagationDelay=soon": `'/mesh/propagationDelay': 'soon' does not match pattern`,
		"image.pullSecrets={login}":  `'/image/pullSecrets/0': got string, want object`,
	}
	args := []string{"template", sandbox.Chart}
	for setting := range causes {
		args = append(args, "--set="+setting)
	}
	_, err := e.Helm(t.Context(), args...)
	for _, cause := range causes {
		wantRefusal(t, err, cause)
	}
}
