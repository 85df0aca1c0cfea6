package spec_test

import (
	"fmt"
	"testing"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func TestAnInapplicableSettingNamesTheKindOfProject(t *testing.T) {
	for kind, want := range map[string]string{
		"worker":  "doesn't apply to a worker; remove it",
		"adopted": "doesn't apply to an adopted project; remove it",
	} {
		s := spec.New()
		s.Project.Set(setting.KeyKind, spec.Value{Text: kind})
		if got := fmt.Sprint(s.Process.Check(setting.KeyMaxInFlight, "10")); got != want {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
}
