package analysis

import (
	"encoding/binary"
	"path"
	"regexp"
	"strings"

	"jitlens/internal/classfile"
	"jitlens/recording"
)

const lambdaSuffix = "$$Lambda"

// lambdaNamer tells lambda classes apart by the method that each one calls. The JVM tells them
// apart by a counter or an address, which depend on the order of loading.
type lambdaNamer struct {
	rec *recording.Recording
	// callees holds, by class, the methods that its code was seen to call.
	callees map[int32]map[int32]bool
	// pools holds the constant pools of lambda classes by their identity.
	pools map[string][]byte
}

// target returns what follows $$Lambda in the name of a lambda class, such as $lambda$main$0 or
// $String$concat$String. It is empty if the recording does not tell.
func (l *lambdaNamer) target(class int32, host string) string {
	var best classfile.Ref
	for _, ref := range l.references(class) {
		rank, bestRank := targetRank(ref), targetRank(best)
		if rank > bestRank || rank == bestRank && rank > 0 && ref.Class+ref.Name+ref.Descriptor < best.Class+best.Name+best.Descriptor {
			best = ref
		}
	}
	if best.Name == "" {
		return ""
	}
	var name strings.Builder
	if owner := stable(best.Class); owner != host {
		name.WriteString("$" + path.Base(owner))
	}
	name.WriteString("$" + strings.Replace(best.Name, "<init>", "new", 1))
	if signature, err := classfile.ParseSignature(best.Descriptor); err == nil && !isLambdaBody(best.Name) {
		for _, param := range signature.Params {
			name.WriteString("$" + strings.ReplaceAll(stable(param.Simple()), "[]", "Array"))
		}
	}
	return name.String()
}

// targetRank is higher the likelier a method that a lambda class calls is its target, and 0 if it
// cannot be.
func targetRank(ref classfile.Ref) int {
	switch {
	case ref.Name == "", ref.Name == "linkToTargetMethod", strings.Contains(ref.Class, lambdaSuffix),
		ref.Class == "java/lang/invoke/SerializedLambda", ref.Class == "java/io/NotSerializableException",
		ref.Class == "java/lang/Object" && ref.Name == "<init>":
		return 0
	case isLambdaBody(ref.Name):
		return 3
	case strings.HasPrefix(ref.Class, "java/lang/invoke/"), isBoxing(ref):
		return 1
	}
	return 2
}

// isLambdaBody knows the synthetic methods of javac, kotlinc and scalac.
func isLambdaBody(name string) bool {
	return strings.HasPrefix(name, "lambda$") || strings.Contains(name, "$lambda") || strings.HasPrefix(name, "$anonfun$")
}

func isBoxing(ref classfile.Ref) bool {
	switch strings.TrimPrefix(ref.Class, "java/lang/") {
	case "Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double", "Number":
		return ref.Name == "valueOf" && !strings.HasPrefix(ref.Descriptor, "(L") || strings.HasSuffix(ref.Name, "Value")
	}
	return false
}

// references returns the methods that a class's constant pool names, or else those that it called.
func (l *lambdaNamer) references(class int32) []classfile.Ref {
	var refs []classfile.Ref
	constants := l.rec.Classes[class].ConstantPool
	if constants == nil {
		constants = l.twinPool(l.rec.Classes[class].Name)
	}
	if pool, err := classfile.ParsePool(constants); err == nil {
		for i := range binary.BigEndian.Uint16(constants) {
			if ref, ok := pool.Ref(i); ok && (pool.Tag(i) == classfile.TagMethodref || pool.Tag(i) == classfile.TagInterfaceMethodref) {
				refs = append(refs, ref)
			}
		}
		return refs
	}
	if l.callees == nil {
		l.findCallees()
	}
	for callee := range l.callees[class] {
		method := &l.rec.Methods[callee]
		refs = append(refs, classfile.Ref{Class: l.rec.Classes[method.Class].Name, Name: method.Name, Descriptor: method.Descriptor})
	}
	return refs
}

// lambdaIdentity picks what the JVM knows a lambda class by, however the rest of its name is spelled.
var lambdaIdentity = regexp.MustCompile(`^(.*\$\$Lambda)(?:(\$\d+).*|.(0x[0-9a-f]+))$`)

// twinPool returns the pool that the probe read for a class which was also met in the JVM's memory.
func (l *lambdaNamer) twinPool(name string) []byte {
	identity := func(name string) string { return lambdaIdentity.ReplaceAllString(name, "$1$2$3") }
	if l.pools == nil {
		l.pools = map[string][]byte{}
		// A class does not say which JVM it is of, and another may give its counter to another lambda.
		jvms := 0
		for _, process := range l.rec.Processes {
			if process.JVM != nil {
				jvms++
			}
		}
		for _, class := range l.rec.Classes {
			if jvms == 1 && class.ConstantPool != nil && strings.Contains(class.Name, lambdaSuffix) {
				l.pools[identity(class.Name)] = class.ConstantPool
			}
		}
	}
	return l.pools[identity(name)]
}

func (l *lambdaNamer) findCallees() {
	rec := l.rec
	l.callees = map[int32]map[int32]bool{}
	wanted := make([]bool, len(rec.Classes))
	for i := range rec.Classes {
		wanted[i] = strings.Contains(rec.Classes[i].Name, lambdaSuffix)
	}
	inLambda := func(method int32) bool {
		return method != recording.None && rec.Methods[method].Class != recording.None && wanted[rec.Methods[method].Class]
	}
	call := func(caller, callee int32) {
		if !inLambda(caller) || callee == recording.None || rec.Methods[callee].Class == recording.None {
			return
		}
		class := rec.Methods[caller].Class
		if l.callees[class] == nil {
			l.callees[class] = map[int32]bool{}
		}
		l.callees[class][callee] = true
	}
	type ends struct{ inner, outer int32 }
	frames := make([]ends, len(rec.Frames))
	for i, frame := range rec.Frames {
		frames[i] = ends{recording.None, recording.None}
		switch frame.Kind {
		case recording.FrameInterpreted:
			frames[i] = ends{frame.Ref, frame.Ref}
		case recording.FrameCode:
			code := &rec.Code[frame.Ref]
			frames[i].outer = code.Method
			// Scopes outside the frames' chains are not in an outline, which must give the same names.
			scope := code.ScopeAt(frame.Offset, frame.Return)
			if scope != recording.None {
				frames[i].inner = code.Scopes[scope].Method
			}
			for ; scope != recording.None && code.Scopes[scope].Caller != recording.None; scope = code.Scopes[scope].Caller {
				call(code.Scopes[code.Scopes[scope].Caller].Method, code.Scopes[scope].Method)
			}
		}
		if !inLambda(frames[i].inner) {
			frames[i].inner = recording.None
		}
	}
	for _, node := range rec.Stacks {
		if node.Caller != recording.None {
			call(frames[rec.Stacks[node.Caller].Frame].inner, frames[node.Frame].outer)
		}
	}
}
