package capture

// Warnings says, in sentences for the user, what a capture that has been read to its end lacks.
// Its arguments are the reader's last error and the records of those kinds, each of which may be nil.
func Warnings(cut error, gap *Gap, end *End) (warnings []string) {
	if cut != nil {
		warnings = append(warnings, "Only the records before the cut are used: "+cut.Error()+".")
	}
	if gap != nil {
		warnings = append(warnings, "Code that was unloaded early in the run has been dropped from the capture, to keep it under its cap; the probe's option cap= raises that.")
	}
	if end != nil && end.Reason != "" {
		warnings = append(warnings, "The capture stopped before the JVM did, so later code has no name: "+end.Reason+".")
	}
	return warnings
}
