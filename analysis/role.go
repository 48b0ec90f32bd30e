package analysis

import (
	"regexp"
	"slices"
	"strings"

	"jitlens/recording"
)

// Role says on whose behalf a sample's thread was working.
type Role uint8

// The roles.
const (
	RoleApplication Role = iota
	RoleGC
	RoleCompiler
	// RoleJVM is the JVM's other threads.
	RoleJVM
	// RoleProfiler is jitlens's companion process and the probe's threads.
	RoleProfiler
	// RoleOther is a process that runs no generated code, beside one that does.
	RoleOther
	// Roles is the number of roles.
	Roles = iota
)

func (r Role) String() string {
	return [Roles]string{"application", "GC", "compilers", "other JVM threads", "jitlens", "other processes"}[r]
}

type rolePrefixes [Roles][]string

func (r *rolePrefixes) of(name string) Role {
	for role, prefixes := range r {
		for _, prefix := range prefixes {
			if strings.HasPrefix(name, prefix) {
				return Role(role)
			}
		}
	}
	return RoleApplication
}

// threadPrefixes are no longer than the 15 bytes of a name that the kernel keeps.
var threadPrefixes = rolePrefixes{
	RoleGC: {"GC Thread#", "GC task thread", "Gang worker#", "ParGC Thread", "CMS Main Thread", "CMS Thread#",
		"Concurrent Mark", "G1 Conc", "G1 Main", "G1 Refine", "G1 Service", "G1 Young", "Shenandoah ",
		"ZWorker", "ZDriver", "ZDirector", "ZStat", "ZUncommitter", "ZUnmapper", "XWorker", "XDriver", "XDirector", "RuntimeWorker#"},
	RoleCompiler: {"C1 CompilerThre", "C2 CompilerThre", "JVMCI Compiler", "JVMCI-native Co"},
	RoleJVM: {"VM Thread", "VM Periodic Tas", "Service Thread", "Signal Dispatch", "Monitor Deflati", "Notification Th",
		"Attach Listener", "Sweeper thread", "Reference Handl", "StringDedupThre", "StrDedup", "ArchiveWorkerTh"},
	RoleProfiler: {"jitlens"},
}

// functionPrefixes tell the role from the stack. JDK 8 gives the kernel no thread names, and the
// serial collector runs on the VM Thread.
var functionPrefixes = rolePrefixes{
	RoleGC: {"GCTaskThread::run", "GangWorker::", "WorkerThread::run", "ConcurrentGCThread::run", "ConcurrentMarkThread::run",
		"ConcurrentG1RefineThread::run", "ConcurrentMarkSweepThread::run", "VM_GenCollect", "VM_Serial", "VM_Parallel",
		"VM_G1", "VM_CMS_", "VM_CollectFor", "DefNewGeneration::collect", "TenuredGeneration::collect", "SerialFullGC::", "GenMarkSweep::"},
	RoleCompiler: {"CompileBroker::compiler_thread_loop"},
	RoleJVM:      {"VMThread::run", "WatcherThread::run", "ServiceThread::service_thread_entry"},
}

// roleTable holds what each thread's name and each stack's functions say of a role.
type roleTable struct{ threads, stacks []Role }

// Role returns the role of a sample.
func (p *Profile) Role(s Sample) Role {
	if p.roles.threads == nil {
		*p.roles = roleTable{threadRoles(p.Recording), stackRoles(p.Recording)}
	}
	thread, stack := p.roles.threads[s.Thread], p.roles.stacks[s.Stack]
	if thread == RoleApplication || thread == RoleJVM && stack == RoleGC {
		return stack
	}
	return thread
}

func threadRoles(rec *recording.Recording) []Role {
	generatesCode := make([]bool, len(rec.Processes))
	for i, process := range rec.Processes {
		generatesCode[i] = process.JVM != nil
	}
	for i := range rec.Code {
		generatesCode[rec.Code[i].Process] = true
	}
	anyJVM := slices.Contains(generatesCode, true)
	roles := make([]Role, len(rec.Threads))
	for i, thread := range rec.Threads {
		switch {
		case rec.Processes[thread.Process].Profiler:
			roles[i] = RoleProfiler
		case anyJVM && !generatesCode[thread.Process]:
			roles[i] = RoleOther
		default:
			roles[i] = threadPrefixes.of(thread.Name)
		}
	}
	return roles
}

func stackRoles(rec *recording.Recording) []Role {
	symbols := make([]Role, len(rec.Symbols))
	for i, symbol := range rec.Symbols {
		if strings.HasSuffix(symbol.Module, "libjvm.so") {
			symbols[i] = functionPrefixes.of(symbol.Name)
		}
	}
	frames := make([]Role, len(rec.Frames))
	for i, frame := range rec.Frames {
		if frame.Kind == recording.FrameNative {
			frames[i] = symbols[frame.Ref]
		}
	}
	roles := make([]Role, len(rec.Stacks))
	for i, node := range rec.Stacks {
		if roles[i] = frames[node.Frame]; roles[i] == RoleApplication && node.Caller != recording.None {
			roles[i] = roles[node.Caller]
		}
	}
	return roles
}

var threadNumber = regexp.MustCompile(`\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|@[0-9a-f]{6,}\b|^[CG][12] |\d+`)

// Pool returns the name that the threads of one pool share: pool-N-thread-N for pool-1-thread-23.
func Pool(thread string) string {
	return threadNumber.ReplaceAllStringFunc(thread, func(part string) string {
		switch {
		case strings.HasSuffix(part, " "): // C1, C2 and G1 are names.
			return part
		case part[0] == '@':
			return "@N"
		}
		return "N"
	})
}
