package cli

import "github.com/spf13/cobra"

// These are for the tests that record the contract.
type Report = report

var Origin, Typeable = origin, typeable

func Root() *cobra.Command { return (&app{}).root() }
