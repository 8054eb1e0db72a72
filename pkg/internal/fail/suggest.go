package fail

import "github.com/agnivade/levenshtein"

// Nearest returns the candidate that word is most likely a misspelling of, or "" when none is close.
func Nearest(word string, candidates []string) string {
	best, limit := "", min(3, max(1, len(word)/4))+1
	for _, candidate := range candidates {
		if gap := len(candidate) - len(word); gap >= limit || -gap >= limit || candidate == word {
			continue
		}
		if distance := slips(word, candidate); distance < limit {
			best, limit = candidate, distance
		}
	}
	return best
}

// slips counts two swapped letters as one.
func slips(word, candidate string) int {
	distance := levenshtein.ComputeDistance(word, candidate)
	for i := 1; distance == 2 && i < len(word); i++ {
		if word[:i-1]+word[i:i+1]+word[i-1:i]+word[i+1:] == candidate {
			return 1
		}
	}
	return distance
}
