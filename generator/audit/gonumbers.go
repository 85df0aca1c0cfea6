package audit

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/resgen/resgen/generator/bypass"
	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
)

// goReader collects the timeouts, counts and sizes that are set in Go source.
type goReader struct {
	*gosource.Module
	numbers []Number
	// listed holds the values that have been added, so that none is added twice. A value is tried as a flag's default before it is
	// tried as a plain argument or field.
	listed map[ast.Node]bool
	// declared maps a constant or variable to its index in numbers. users lists the types and functions that each is passed to.
	declared map[types.Object]int
	users    map[types.Object][]string
}

func goNumbers(module *gosource.Module) []Number {
	r := &goReader{Module: module, listed: map[ast.Node]bool{}, declared: map[types.Object]int{}, users: map[types.Object][]string{}}
	for _, loop := range bypass.RetryLoops(module) {
		r.readLoop(loop)
	}
	for node := range gosource.All[ast.Node](module.Trees...) {
		switch node := node.(type) {
		case *ast.ValueSpec:
			r.readDeclaration(node)
		case *ast.AssignStmt:
			r.readAssignment(node)
		case *ast.CompositeLit:
			r.readLiteral(node)
		case *ast.CallExpr:
			r.readCall(node)
		case *ast.StructType:
			r.readTags(node)
		}
	}
	// A name such as timeout doesn't say what it is for, so add the names of the types and functions that use it.
	for name, i := range r.declared {
		r.numbers[i].context += " " + strings.Join(r.users[name], " ")
	}
	return r.numbers
}

// text formats a constant's value, and is "" for anything else, including a member of an enumeration.
func (r *goReader) text(expr ast.Expr) string {
	if text, ok := r.String(expr); ok {
		return text
	}
	number, ok := r.Int(expr)
	_, isBasic := r.Info.TypeOf(expr).(*types.Basic)
	switch {
	case ok && r.IsDuration(expr):
		return time.Duration(number).String()
	case ok && isBasic && !gosource.Mentions(expr, "iota"):
		return strconv.FormatInt(number, 10)
	}
	// A conversion to a pointer, as in aws.Int(3)
	if call, ok := expr.(*ast.CallExpr); ok && len(call.Args) == 1 && pointerHelper.MatchString(gosource.Name(call.Fun)) {
		return r.text(call.Args[0])
	}
	return ""
}

var pointerHelper = lazyregexp.New(`^(new|To|Ptr|Int(32|64)?|Duration)$`)

// add records a value if it is a constant and classify recognises its name. owner is the type, package or function that the name
// belongs to. It reports whether the value was recorded.
func (r *goReader) add(source Source, owner, name string, value ast.Expr) bool {
	if used, ok := value.(*ast.Ident); ok && owner != "" {
		r.users[r.Object(used)] = append(r.users[r.Object(used)], owner)
	}
	return value != nil && r.addText(source, owner, name, r.text(value), value)
}

func (r *goReader) addText(source Source, owner, name, text string, at ast.Node) bool {
	if text == "" || r.listed[at] {
		return false
	}
	kind, value, ok := classify(owner, name, text)
	if !ok {
		return false
	}
	if source == Field || source == Argument {
		name = strings.TrimPrefix(owner+"."+name, ".")
	}
	r.record(Number{Kind: kind, Value: value, Name: name, Source: source, context: owner}, at)
	return true
}

func (r *goReader) record(n Number, at ast.Node) {
	r.listed[at] = true
	position := r.Position(at)
	n.File, n.Line, n.context = position.File, position.Line, n.context+" "+r.FunctionName(at)
	// To tell what context.WithTimeout(ctx, 5*time.Second) is for, look at the other calls in the same declaration.
	if declaration := r.Declaration(at); strings.HasPrefix(n.Name, "context.") {
		if gosource.Mentions(declaration, "Shutdown", "GracefulStop") {
			n.Kind = ShutdownTimeout
		} else if gosource.Mentions(declaration, "Ping", "PingContext") {
			n.Kind = HealthTimeout
		}
		if gosource.Mentions(declaration, "QueryContext", "QueryRowContext", "ExecContext", "QueryRow", "BeginTx") {
			n.context += " sql"
		} else if gosource.Mentions(declaration, "NewRequestWithContext", "NewRequest") {
			n.context += " http"
		}
	}
	r.numbers = append(r.numbers, n)
}

func (r *goReader) readDeclaration(declaration *ast.ValueSpec) {
	for i, name := range declaration.Names {
		object, source := r.Object(name), Variable
		if _, isConstant := object.(*types.Const); isConstant {
			source = Constant
		}
		if i >= len(declaration.Values) || source == Variable && r.isCounter(name) {
			continue
		}
		if r.add(source, "", name.Name, declaration.Values[i]) && object != nil {
			r.declared[object] = len(r.numbers) - 1
		}
	}
}

// isCounter reports whether a variable is incremented, in which case its initial value isn't a limit.
func (r *goReader) isCounter(name *ast.Ident) bool {
	for step := range gosource.All[*ast.IncDecStmt](r.Declaration(name)) {
		if step.Tok == token.INC && r.Object(step.X) == r.Object(name) {
			return true
		}
	}
	return false
}

func (r *goReader) readAssignment(assignment *ast.AssignStmt) {
	if len(assignment.Lhs) != len(assignment.Rhs) || assignment.Tok != token.ASSIGN && assignment.Tok != token.DEFINE {
		return
	}
	for i, target := range assignment.Lhs {
		value := assignment.Rhs[i]
		if r.text(value) == "" {
			continue
		}
		switch target := target.(type) {
		case *ast.Ident:
			if !r.add(EnvDefault, "", r.envVariable(target), value) && r.text(value) != "0" && !r.isCounter(target) {
				r.add(Variable, "", target.Name, value)
			}
		case *ast.SelectorExpr:
			owner := r.typeName(target.X)
			if origins := r.Origins(target); len(origins) > 0 {
				owner = origins[0].String()
			}
			r.add(Field, owner, target.Sel.Name, value)
		}
	}
}

// envVariable returns the name of the environment variable that a Go variable was read from, or "".
func (r *goReader) envVariable(variable ast.Expr) string {
	for _, source := range r.Trace(variable) {
		if r.Called(source).Is("os", "Getenv", "LookupEnv") && len(source.(*ast.CallExpr).Args) == 1 {
			name, _ := r.String(source.(*ast.CallExpr).Args[0])
			return name
		}
	}
	return ""
}

// typeName returns the name of an expression's type if the module declares that type, and otherwise "".
func (r *goReader) typeName(expr ast.Expr) string {
	t := r.Info.TypeOf(expr)
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := t.(*types.Named); ok {
		return named.Obj().Name()
	}
	return ""
}

func (r *goReader) readLiteral(literal *ast.CompositeLit) {
	owner := r.typeName(literal)
	if member := r.Member(literal.Type); member.Name != "" {
		owner = member.String()
	}
	// &cli.DurationFlag{Name: "timeout", Value: time.Second}
	if name, ok := r.String(gosource.Field(literal, "Name")); ok && strings.Contains(owner, "Flag") {
		r.add(FlagDefault, "", name, cmp.Or(gosource.Field(literal, "Value"), gosource.Field(literal, "Default")))
	}
	for _, element := range literal.Elts {
		pair, ok := element.(*ast.KeyValueExpr)
		if !ok {
			continue
		}
		if name, inTable := r.String(pair.Key); inTable {
			r.readOption(name, pair.Value)
		} else {
			r.add(Field, owner, gosource.Name(pair.Key), pair.Value)
		}
	}
}

// readOption reads an entry in a table of options, as in "HTTP_TIMEOUT": 5 * time.Second or "timeout": {defaultValue: 30}.
func (r *goReader) readOption(name string, value ast.Expr) {
	option, ok := value.(*ast.CompositeLit)
	if !ok {
		r.add(optionSource(name), "", name, value)
		return
	}
	for _, element := range option.Elts {
		field, ok := element.(*ast.KeyValueExpr)
		if ok && defaultField.MatchString(gosource.Name(field.Key)) && r.add(optionSource(name), "", name, field.Value) {
			return
		}
	}
}

var (
	defaultField = lazyregexp.New(`(?i)default|value|parsed`)
	optionName   = lazyregexp.New(`^[A-Za-z][\w.-]*$`)
	// optionFunction matches the functions that take an option's name and its default.
	optionFunction = lazyregexp.New(`(?i)env|default|^or$|^(get|lookup|parse|must)?(duration|u?int(32|64)?|string)(var)?(p|or)?$`)
	// logsFields matches the packages whose Int and Duration make a field of a log line or a span.
	logsFields = lazyregexp.New(`log|zap|attribute`)
)

// optionSource tells an environment variable from a flag or configuration key by its case.
func optionSource(name string) Source {
	if name == strings.ToUpper(name) {
		return EnvDefault
	}
	return FlagDefault
}

func (r *goReader) readCall(call *ast.CallExpr) {
	function, called := gosource.Name(call.Fun), r.Called(call)
	if logsFields.MatchString(called.Package) || len(call.Args) == 0 {
		return
	}
	if name, rest := r.optionName(call); name != "" && (optionFunction.MatchString(function) || gosource.Mentions(call.Args[0], "Getenv")) {
		source := optionSource(name)
		if strings.Contains(strings.ToLower(function), "env") || gosource.Mentions(call.Args[0], "Getenv") {
			source = EnvDefault
		}
		for _, value := range rest {
			if r.addText(source, "", name, cmp.Or(r.text(value), r.text(r.OnlyValue(value))), value) {
				break
			}
		}
		return
	}
	owner := ""
	if called.Name != "" {
		owner = strings.TrimSuffix(called.String(), "."+function)
	}
	for _, argument := range call.Args {
		if _, isString := r.String(argument); !isString {
			r.add(Argument, owner, function, argument)
		}
	}
	// The module's own functions name their parameters, as in newClient(url string, timeout time.Duration).
	if declared, ok := r.Object(call.Fun).(*types.Func); ok {
		parameters := declared.Signature().Params()
		for i := range min(parameters.Len(), len(call.Args)) {
			r.add(Argument, function, parameters.At(i).Name(), call.Args[i])
		}
	}
}

// optionName returns the name of the option that a call declares or reads, and the arguments that may be its default.
func (r *goReader) optionName(call *ast.CallExpr) (name string, rest []ast.Expr) {
	// app.Flag("timeout", "help").Default("5s")
	if gosource.Name(call.Fun) == "Default" {
		for inner := range gosource.All[*ast.CallExpr](call.Fun) {
			if gosource.Name(inner.Fun) == "Flag" && len(inner.Args) > 0 {
				name, _ = r.String(inner.Args[0])
				return name, call.Args
			}
		}
	}
	for i, argument := range call.Args {
		if name, _ = r.String(argument); name == "" {
			// cmp.Or(os.Getenv("TIMEOUT"), "5s"), or parseDuration(env.Getenv("timeout"), time.Second)
			if inner, ok := argument.(*ast.CallExpr); ok && len(inner.Args) == 1 && gosource.Name(inner.Fun) == "Getenv" {
				name, _ = r.String(inner.Args[0])
			}
		}
		if optionName.MatchString(name) {
			return name, call.Args[i+1:]
		}
	}
	return "", nil
}

// defaultInTag matches a default among a tag's options, as in `conf:"default:5s"` and `env:"TIMEOUT,default=5s"`.
var defaultInTag = lazyregexp.New(`\bdefault[=:]([\w.]+)`)

func (r *goReader) readTags(structure *ast.StructType) {
	for _, field := range structure.Fields.List {
		if field.Tag == nil || len(field.Names) == 0 {
			continue
		}
		text, _ := strconv.Unquote(field.Tag.Value) // the parser has checked it
		tag := reflect.StructTag(text)
		value := cmp.Or(tag.Get("envDefault"), tag.Get("env-default"), tag.Get("default"))
		if match := defaultInTag.FindStringSubmatch(text); match != nil {
			value = match[1]
		}
		variable, _, _ := strings.Cut(cmp.Or(tag.Get("env"), tag.Get("envconfig")), ",")
		// Only the first of these names that classify recognises is recorded.
		r.addText(FlagDefault, "", tag.Get("long"), value, field)
		r.addText(EnvDefault, "", variable, value, field)
		r.addText(EnvDefault, "", field.Names[0].Name, value, field)
	}
}

// readLoop lists how many attempts a hand-written retry makes, and how long it waits, where those are constants.
func (r *goReader) readLoop(loop bypass.RetryLoop) {
	if attempts := r.iterations(loop.Node); attempts > 0 {
		r.record(Number{Kind: Attempts, Value: strconv.FormatInt(attempts, 10), Name: "retry loop", Source: Loop}, loop.Node)
	}
	if loop.Delay != nil && r.IsDuration(loop.Delay) {
		r.add(Loop, "", "retry delay", loop.Delay)
	}
}

// iterations returns how many times a loop runs, if it counts up or down by one between constants. Otherwise it returns 0.
func (r *goReader) iterations(loop ast.Node) int64 {
	if ranged, ok := loop.(*ast.RangeStmt); ok {
		count, _ := r.Int(ranged.X)
		return count
	}
	counted, ok := loop.(*ast.ForStmt)
	if !ok {
		return 0
	}
	start, hasStart := counted.Init.(*ast.AssignStmt)
	condition, hasCondition := counted.Cond.(*ast.BinaryExpr)
	if _, stepsByOne := counted.Post.(*ast.IncDecStmt); !hasStart || !hasCondition || !stepsByOne {
		return 0
	}
	from, knowsStart := r.Int(start.Rhs[0])
	to, knowsEnd := r.Int(condition.Y)
	if !knowsStart || !knowsEnd {
		return 0
	}
	return map[token.Token]int64{token.LSS: to - from, token.LEQ: to - from + 1, token.GTR: from - to, token.GEQ: from - to + 1}[condition.Op]
}
