package retransform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"jitlens/internal/classfile"
)

const (
	// choicePause separates the looks for classes that have loaded and methods that have been compiled.
	choicePause = 100 * time.Millisecond
	// endlessWindow is how long one call must last to count as never returning.
	endlessWindow = 500 * time.Millisecond
	// pollPause bounds the counts that a crash loses. It is also the time that running calls get to
	// end before they are reported as stuck in old bytecode.
	pollPause = time.Second
)

// maxJDKRows is how many of the JDK's skipped methods a plan lists.
const maxJDKRows = 3

// run acts on one JVM, from one goroutine.
type run struct {
	Options
	jvm    *jvm
	probe  probe
	dumper *dumper
	report Report

	// version is the JDK's, such as 17.
	version int
	// flushes is set while the first change would discard all compiled code.
	flushes bool
	// recorded is the profile of Options.From.
	recorded *profile
	// seenCompilations is how many of the JVM's C2 compilations ByCompiled has looked at.
	seenCompilations int
	// jdkRows counts the JDK's methods that were skipped.
	jdkRows   int
	bytecodes map[Method][]byte
	chosen    map[Method]bool
	targets   map[handle]*target
	timers    []*timer
	// appliedAt is when a change was applied that has not been checked against the stacks yet.
	appliedAt time.Time
	// limit ends the run after Duration: of looking in vain, or from the first action.
	limit *time.Timer
}

func (r *run) note(text string) {
	if slices.Contains(r.report.Notes, text) {
		return
	}
	r.report.Notes = append(r.report.Notes, text)
	if r.OnNote != nil {
		r.OnNote(text)
	}
}

func (r *run) record(outcome Outcome) {
	r.report.Classes = append(r.report.Classes, outcome)
	if r.OnOutcome != nil {
		r.OnOutcome(outcome)
	}
}

// execute does the whole run. The end of ctx, or of the JVM, is no error.
func (r *run) execute(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(r.jvm.life, stop)()
	if r.Duration > 0 {
		r.limit = time.AfterFunc(r.Delay+r.Window+endlessWindow+max(r.Duration, r.Window), stop)
		defer r.limit.Stop()
	}
	select {
	case <-r.jvm.started:
	case <-ctx.Done():
		return nil
	}
	err := r.checkCost()
	if err == nil {
		sleep(ctx, r.Delay)
		err = errors.Join(r.loop(ctx), r.finish())
	}
	if isGone(err) {
		return nil
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) (completed bool) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// checkCost refuses a JVM that would discard all of its compiled code.
func (r *run) checkCost() error {
	version, dependenciesRecorded, err := r.probe.start()
	r.version = version
	if err != nil {
		return fmt.Errorf("pid %d cannot retransform classes: %w", r.report.PID, err)
	}
	if r.flushes = r.changes() && !dependenciesRecorded && !r.jvm.alwaysRecordsDependencies; !r.flushes {
		return nil
	}
	cost := fmt.Sprintf("this JVM (JDK %d) started without the probe, so its first retransformation discards all of its %d compiled methods, "+
		"and it runs slowly until they are compiled again", r.version, r.jvm.code.count())
	const remedy = "Give --accept-deopt to accept that, or avoid it by starting the JVM with -agentpath:$(jitlens agent path)"
	switch {
	case r.AcceptDeopt:
		r.note(cost)
	case r.DryRun:
		r.note(cost + ". " + remedy)
	default:
		return fmt.Errorf("%s. %s", cost, remedy)
	}
	return nil
}

func (r *run) loop(ctx context.Context) error {
	var nextChoice, nextPoll time.Time
	for choosing := true; ; {
		if choosing && !time.Now().Before(nextChoice) {
			again, err := r.choose(ctx)
			if err != nil {
				return err
			}
			choosing, nextChoice = again || r.Every > 0, time.Now()
			if !again {
				nextChoice = nextChoice.Add(r.Every)
			}
		}
		if len(r.changed()) > 0 && time.Now().After(nextPoll) {
			if err := r.reapplyDisplaced(ctx); err != nil {
				return err
			}
			nextPoll = time.Now().Add(pollPause)
		}
		if !r.appliedAt.IsZero() && time.Since(r.appliedAt) >= pollPause {
			r.reportOldFrames()
		}
		idle := len(r.changed()) == 0 || r.Keep && !r.Time && r.appliedAt.IsZero()
		if !choosing && idle || !sleep(ctx, choicePause) {
			return nil
		}
	}
}

// choose makes a choice and acts on what is new in it. It reports whether the choice is still open.
func (r *run) choose(ctx context.Context) (again bool, err error) {
	profile, err := r.profile(ctx)
	if profile == nil || ctx.Err() != nil {
		return true, err
	}
	p := planner{r, *profile, map[string][]*classFile{}}
	plan, err := p.plan()
	if err != nil {
		return false, err
	}
	r.announce(plan)
	first := len(r.chosen) == 0
	files := r.addTargets(plan, p.loaded)
	if first && len(files) > 0 && r.limit != nil {
		r.limit.Stop()
		defer r.limit.Reset(r.Duration)
	}
	if !r.DryRun {
		err = r.act(ctx, files)
	}
	r.noteInterpretedLoops(files, profile.endless)
	patient := !r.DryRun || !r.jvm.attached
	switch {
	case r.From != nil:
		return slices.ContainsFunc(plan, func(row Planned) bool { return row.Skipped == skipNotLoaded }) && patient, err
	case r.By == ByCompiled:
		return len(r.chosen) < r.Top, err
	}
	// The application has not got going while only the JDK's code, or none, is hot.
	return !slices.ContainsFunc(plan, func(row Planned) bool { return !isJDK(row.Class) || r.Match != nil }) && patient, err
}

// noteInterpretedLoops explains the slowdown of the running loops that share a class with a chosen method.
func (r *run) noteInterpretedLoops(files []*classFile, endless map[Method]endlessCall) {
	for method, call := range endless {
		changed := func(file *classFile) bool {
			return file.name == method.Class && (r.DryRun && r.changes() || r.targets[file.handle].applied.new != nil)
		}
		if call.loopShare >= 1 && slices.ContainsFunc(files, changed) {
			r.note(fmt.Sprintf("%s never returns, so changing its class moves it to the interpreter for good; its loop took %.0f%% of its thread", method, call.loopShare))
		}
	}
}

// profile returns nil if there is nothing new to choose from.
func (r *run) profile(ctx context.Context) (*profile, error) {
	if r.recorded != nil {
		return r.recorded, nil
	}
	if r.By == ByCompiled {
		return r.profileCompiled(ctx)
	}
	samples, err := r.jvm.sample(ctx, r.Window)
	if samples == nil {
		return nil, err
	}
	p := rank(samples, r.By)
	if !r.changes() {
		return p, nil
	}
	// These samples come second, so that they also span a call which began late in the first ones.
	if samples, err = r.jvm.sample(ctx, min(r.Window, endlessWindow)); samples == nil {
		return nil, err
	}
	p.endless = findEndlessCalls(samples, samples.From, r.bytecode)
	return p, nil
}

func (r *run) profileCompiled(ctx context.Context) (*profile, error) {
	methods, compilations := r.jvm.code.reachedC2()
	if compilations == r.seenCompilations {
		return nil, nil
	}
	r.seenCompilations = compilations
	samples, err := r.jvm.sample(ctx, min(r.Window, endlessWindow/2))
	if samples == nil {
		return nil, err
	}
	p := rank(samples, ByCompiled)
	p.inOrderOf(methods)
	p.endless = findEndlessCalls(samples, samples.From, r.bytecode)
	return p, nil
}

// bytecode reads a method's bytecode from the JVM, once. It returns nil if it cannot.
func (r *run) bytecode(method Method) []byte {
	if bytecode, seen := r.bytecodes[method]; seen {
		return bytecode
	}
	r.bytecodes[method] = nil
	classes, _ := r.probe.find(method.Class)
	for _, class := range classes {
		file := &classFile{loadedClass: class}
		if r.readClass(file); file.err != nil {
			continue
		}
		if member := file.parsed.Method(method.Name, method.Descriptor); member != nil {
			if code, err := file.parsed.Code(member); err == nil {
				r.bytecodes[method] = code.Bytecode
				break
			}
		}
	}
	return r.bytecodes[method]
}

// announce adds to the report the rows whose verdict is new.
func (r *run) announce(plan []Planned) {
	var news []Planned
	for _, row := range plan {
		i := slices.IndexFunc(r.report.Plan, func(old Planned) bool { return old.Method == row.Method })
		if i < 0 {
			if row.Skipped == skipJDK {
				if r.jdkRows++; r.jdkRows > maxJDKRows {
					continue
				}
			}
			r.report.Plan, news = append(r.report.Plan, row), append(news, row)
		} else if r.report.Plan[i].Skipped != "" && row.Skipped == "" {
			r.report.Plan[i], news = row, append(news, row)
		}
	}
	if len(news) > 0 && r.OnPlan != nil {
		r.OnPlan(news)
	}
}

// addTargets returns the classes that have gained a chosen method.
func (r *run) addTargets(plan []Planned, loaded map[string][]*classFile) (files []*classFile) {
	for _, row := range plan {
		if row.Skipped != "" || r.chosen[row.Method] {
			continue
		}
		r.chosen[row.Method] = true
		for _, file := range loaded[row.Class] {
			if r.reasonInClass(file, row.Method) != "" {
				continue
			}
			if r.targets[file.handle] == nil {
				r.targets[file.handle] = &target{loadedClass: file.loadedClass}
			}
			r.targets[file.handle].hot = append(r.targets[file.handle].hot, row.Method)
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// poll reads the timers, and returns the classes from which another agent has displaced a change.
func (r *run) poll() (displaced []*target, err error) {
	states, err := r.probe.poll()
	if err != nil {
		return nil, err
	}
	for _, timer := range r.timers {
		if calls := states[timer.handle].calls; calls != nil {
			timer.calls = calls
		}
	}
	return slices.DeleteFunc(r.changed(), func(t *target) bool { return !states[t.handle].displaced }), nil
}

func (r *run) reapplyDisplaced(ctx context.Context) error {
	displaced, err := r.poll()
	var files []*classFile
	for _, t := range displaced {
		r.note(fmt.Sprintf("another agent changed %s, which took jitlens's change out for up to %v; it is made again on top", classfile.JavaName(t.name), pollPause))
		t.applied = replacement{}
		file := &classFile{loadedClass: t.loadedClass}
		if r.readClass(file); file.err != nil {
			r.conclude(t, Rejected, file.err)
			continue
		}
		files = append(files, file)
	}
	return errors.Join(err, r.act(ctx, files))
}

// reportOldFrames tells of the calls that a change has not reached.
func (r *run) reportOldFrames() {
	r.appliedAt = time.Time{}
	frames, _ := r.probe.oldFrames() // It fails only if the JVM is gone.
	for _, t := range r.changed() {
		for _, method := range t.hot {
			if count := frames[oldFrame{t.handle, method.Name, method.Descriptor}]; count > 0 {
				r.note(fmt.Sprintf("%s: %d call(s) from before the change have not returned after %v; they keep the old bytecode, in the interpreter, until they do",
					method, count, pollPause))
			}
		}
	}
}

// finish undoes the changes and reads the timers for the last time.
func (r *run) finish() (err error) {
	if r.Keep && !r.jvm.hasEnded() {
		err = r.probe.keep()
	} else if !r.jvm.hasEnded() {
		r.undo()
	}
	if len(r.timers) > 0 {
		if _, err := r.poll(); err != nil {
			r.note(fmt.Sprintf("the JVM ended abruptly, so the timings lack up to %v at the end", pollPause))
		}
	}
	for _, timer := range r.timers {
		if timer.used {
			r.report.Timings = append(r.report.Timings, newTiming(timer.method, timer.calls))
		}
	}
	if len(r.chosen) == 0 {
		r.note(r.whyNoChoice())
	}
	return err
}

func (r *run) whyNoChoice() string {
	switch {
	case slices.ContainsFunc(r.report.Plan, func(row Planned) bool { return row.Skipped != skipJDK }):
		return "no method was chosen: each hot one was skipped, for the reason beside it"
	case len(r.report.Plan) > 0:
		return "no method was chosen: only the JDK's are hot; name them with --match, or rank their callers with --by total"
	case r.jvm.hasEnded() && r.By != ByCompiled && r.From == nil:
		return fmt.Sprintf("no method was chosen before the JVM exited: a choice takes %v of samples that pass --match and --min-share; "+
			"for a short program lower --window, or choose --from a recording", r.Window)
	case r.By == ByCompiled:
		return "no method was chosen: none that passes --match reached C2"
	}
	return "no method was chosen: none with samples passes --match and --min-share"
}
