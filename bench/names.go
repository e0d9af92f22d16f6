package main

// The names of the measurements that targets refer to.
const (
	stateSize          = "state size"
	firstPost          = "first POST"
	changedPost        = "POST, one instance changed"
	growth             = "growth for that POST"
	blobWrite          = "blob write"
	wholeGet           = "GET"
	getBeside          = "GET, again"
	blobRead           = "blob read"
	postMemory         = "daemon memory in POST"
	getMemory          = "daemon memory in GET"
	graphLoad          = "cold graph load"
	graphBytes         = "graph, for each instance"
	graphEstimate      = "graph, as the cache counts it"
	closureInProcess   = "closure in process"
	closureAllocations = "closure, allocations"
	closureSQL         = "closure by recursive SQL"
	closureLibrary     = "closure by dominikbraun/graph"
	closureHTTP        = "closure over HTTP"
	sliceHTTP          = "slice"
	resourceLookup     = "one resource"
	historyLookup      = "its history"
	outputsRead        = "outputs"
	outputsOfTiny      = "the same outputs of 100 instances"
	rollback           = "rollback of one instance"
	scopedCommit       = "scoped commit"
	cacheRefresh       = "cache refresh"
	throughput         = "closures a second, 64 clients"
	commitRate         = "commits a second meanwhile"
	churnClosure       = "closure, 200 states in a cache for 20"
	churnHits          = "its hit rate, %"
	floorPlan          = "plan, the floor"
	reducedPlan        = "plan, reduced"
	targetPlan         = "plan, -target"
	fullPlan           = "plan, full"
	fallbackPlan       = "plan, fallback"
	scopedApply        = "apply, reduced"
)

// The names of what the scenes measure.
const (
	editPlan      = "bare plan, one edit"
	noEditPlan    = "bare plan, no edit"
	leafPlan      = "bare plan, a leaf"
	hubPlan       = "bare plan, a tag on the hub"
	recordWrite   = "provenance record --converged"
	hclSize       = "unrelated HCL"
	otherFiles    = "other files"
	variableSize  = "the large variable"
	variableParse = "one parse of it"
	keyCount      = "keys"
	hubReaders    = "readers of the hub's id"
)

// These endings name a variant of a measurement.
const (
	withHistory   = ", with history"
	asReleased    = ", as released"
	emptyCache    = ", cache empty"
	filesBeside   = ", other files in the root"
	filesAbove    = ", other files above the root"
	largeVariable = ", large variable"
)

// These endings name another figure of the same command.
const (
	onTheWire        = ": on the wire"
	clientMemory     = ": client memory"
	daemonMemory     = ": daemon memory"
	instancesPlanned = ": instances planned"
	plansRun         = ": plans by the binary"
)
