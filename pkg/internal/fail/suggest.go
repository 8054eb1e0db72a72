package fail

import "github.com/agnivade/levenshtein"

// Nearest returns the candidate that word is most likely a misspelling of, or "" when none is close.
func Nearest(word string, candidates []string) string {
	best, limit := "", min(3, max(1, len(word)/4))+1
	for _, candidate := range candidates {
		if gap := len(candidate) - len(word); gap >= limit || -gap >= limit || candidate == word {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, candidate); distance < limit {
			best, limit = candidate, distance
		}
	}
	return best
}
