package results

// Gate is the outcome of one --expect expression.
type Gate struct {
	Expression string `json:"expression"`
	Passed     bool   `json:"passed"`
	// Detail gives the observed value, and where it was seen.
	Detail string `json:"detail"`
	// Host is set where a gate judged each host of a job apart.
	Host string `json:"host,omitempty"`
}
