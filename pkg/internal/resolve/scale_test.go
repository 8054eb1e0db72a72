package resolve

import (
	"fmt"
	"strings"
	"testing"
)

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
