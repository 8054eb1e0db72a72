package lab

import "testing"

func TestNamesMapToAddresses(t *testing.T) {
	for name, want := range map[string]string{
		"cp1": "10.77.0.11", "cp10": "10.77.0.20", "w1": "10.77.0.21", "w20": "10.77.0.40",
		"vm1": "10.77.0.41", "etcd1": "10.77.0.46", "n1": "10.77.0.51", "n204": "10.77.0.254",
	} {
		if got := new(Site).Host(name).Address; got != want {
			t.Errorf("%s is at %s, want %s", name, got, want)
		}
	}
}

func TestNamesOutsideTheSchemePanic(t *testing.T) {
	for _, name := range []string{"", "cp", "cp0", "cp11", "n205", "node1"} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("the name was accepted")
				}
			}()
			new(Site).Host(name)
		})
	}
}
