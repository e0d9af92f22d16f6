// Package addr holds Terraform's addresses as types.
//
// From the most general to the most exact:
//
//	Module          module.a.module.b            a module call, without keys
//	Block           module.a.aws_vpc.main        a resource block, as dependencies name it
//	ModuleInstance  module.a["eu"]
//	Resource        module.a["eu"].aws_vpc.main  a block within one module instance
//	Instance        module.a["eu"].aws_vpc.main[0]
//
// Every value holds its canonical text, so values compare with ==, serve as
// map keys and print without allocating. The zero Module and ModuleInstance
// are the root module.
package addr
