// Command catalogue adds the projects' new patch releases to the tables in airgap, and moves each minor's Kubernetes to its newest.
// It also adds each version that releases.yaml names, so a new line of anything starts with an edit there. No row is ever changed.
package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: catalogue FOLDER")
		os.Exit(2)
	}
	if err := refresh(context.Background(), upstream{&http.Client{Timeout: 5 * time.Minute}}, os.Args[1], os.Stdout); err != nil {
		fmt.Fprintf(os.Stderr, "%v\nNothing was changed.\n", err)
		os.Exit(1)
	}
}
