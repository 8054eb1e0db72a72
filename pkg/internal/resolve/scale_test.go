package resolve

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// looping is an inventory of 500 workers, each with a variable of 100 kB of its own that lists them all.
func looping(ctx context.Context, t *testing.T) *Inventory {
	hosts := filepath.Join(t.TempDir(), "hosts")
	must(0, os.WriteFile(hosts, []byte(twoHosts+"n[1:500].example\n[all:vars]\n"+
		"peers={% for h in groups.all %}"+strings.Repeat("x", 200)+"{{ inventory_hostname }}{% endfor %}\n"), 0o600))
	return must(Read(ctx, Options{Sources: []string{hosts}}))
}

func TestALoopOverAllHostsIsNotKeptForEach(t *testing.T) {
	held := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	inv, before := looping(t.Context(), t), held()
	for _, name := range inv.names {
		if value, _, err := inv.source.Host(name).Get("peers"); err != nil || len(value.(string)) < 100_000 {
			t.Fatal(name, err)
		}
	}
	if grown := held() - before; grown > 10<<20 {
		t.Errorf("it holds %d MB more", grown>>20)
	}
	runtime.KeepAlive(inv)
}

func TestASignalEndsTheReading(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	inv := looping(ctx, t)
	cancel()
	if _, _, err := inv.source.Host("w1").Get("peers"); err == nil || !strings.Contains(err.Error(), context.Canceled.Error()) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkCheck is `inventory check` after the files are read. Its time and memory should grow as the hosts do.
func BenchmarkCheck(b *testing.B) {
	for _, workers := range []int{500, 5000} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			var hosts strings.Builder
			for i := range workers {
				fmt.Fprintf(&hosts, "n%d ansible_host=10.2.%d.%d\n", i, i/250, i%250+1)
			}
			inv := load(b, "-- hosts --\n"+twoHosts+hosts.String())
			b.ReportAllocs()
			for b.Loop() {
				_, _, err := inv.Check()
				if _, variablesErr := inv.CheckVariables(inv.Names(), Reviewing); err != nil || variablesErr != nil {
					b.Fatal(err, variablesErr)
				}
			}
		})
	}
}
