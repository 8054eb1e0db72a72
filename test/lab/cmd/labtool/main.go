// Labtool makes the lab's images, pushes them to its registry, and serves its files.
package main

import (
	"fmt"
	"os"
)

var verbs = map[string]func(args []string) error{
	"image": addImage,
	"push":  pushLayouts,
	"serve": serveFiles,
}

func main() {
	if len(os.Args) < 2 || verbs[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: labtool image|push|serve [-h] ...")
		os.Exit(2)
	}
	if err := verbs[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintf(os.Stderr, "labtool %s: %v\n", os.Args[1], err)
		os.Exit(1)
	}
}
