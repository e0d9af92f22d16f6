package engine

import (
	"errors"
	"fmt"
	"os"
)

// kl may be installed as tofu or terraform: by a link, as a copy, or behind a script or a shim. No look at the file
// tells all of these from the binary. So the search asks each candidate for its version with searchVariable set,
// and a kl that is started that way only says who it is.
const (
	searchVariable = "KL_SEARCHING_FOR_BINARY"
	klAnswer       = "this is kl, not the binary"
)

var errIsKl = errors.New("the program leads back to kl")

// AnswerIfSearched ends the process if another kl has started it while looking for the binary.
func AnswerIfSearched() {
	if os.Getenv(searchVariable) != "" {
		fmt.Println(klAnswer)
		os.Exit(1)
	}
}
