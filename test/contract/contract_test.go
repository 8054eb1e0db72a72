package contract_test

import (
	"os"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/test/contract"
)

func TestAnUpdateForgivesNoLoss(t *testing.T) {
	path := t.TempDir() + "/contract.txt"
	if err := os.WriteFile(path, []byte("old\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := contract.Keep(path, []string{"old", "new"}, false); err == nil || !strings.Contains(err.Error(), `record ["new"]`) {
		t.Errorf("an unrecorded line gave %v", err)
	}
	for _, update := range []bool{true, false} {
		if err := contract.Keep(path, []string{"new"}, update); err == nil || !strings.HasSuffix(err.Error(), "gone: old") {
			t.Errorf("a lost line gave %v", err)
		}
	}
}

func TestTheSchemaRefusesAWrongDocument(t *testing.T) {
	const start = `{"ok": true, "exit_code": 0, "warnings": [], `
	for end, valid := range map[string]bool{`"errors": []}`: true, `"errors": null}`: false, `"errors": [], "steps": [{"name": 1}]}`: false} {
		if err := contract.Validate("../../docs/schemas/output.json", start+end); (err == nil) != valid {
			t.Errorf("%s gave %v", end, err)
		}
	}
}
