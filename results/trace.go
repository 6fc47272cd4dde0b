package results

// Trace says what was exported of a result, and holds what a later export
// needs to make the same spans again.
type Trace struct {
	// ID is that of the first trace, which is the overview of a large run.
	ID string `json:"id"`
	// Spans counts those of the first trace and of all its Parts. It is 0 if
	// a signal stopped the export before it had counted them.
	Spans uint64 `json:"spans"`
	// Delivered counts the spans that the receiver acknowledged or, if there
	// was no receiver, that are in the trace file.
	Delivered uint64 `json:"delivered"`
	// Omitted counts the spans left out by the limit on the default detail.
	Omitted uint64 `json:"omitted"`
	// Parts counts the further traces that the first one links to.
	Parts uint64 `json:"parts"`
	// Detail is run, batch or kernel. DetailChosen is false for a default.
	Detail       string `json:"detail"`
	DetailChosen bool   `json:"detail_chosen"`
	// Live is true if each interval has a trace of its own, sent while the run lasted.
	Live bool `json:"live,omitempty"`
	// ParentSpanID and TraceState are those of the caller's span, if any.
	ParentSpanID *string `json:"parent_span_id"`
	TraceState   *string `json:"trace_state"`
}
