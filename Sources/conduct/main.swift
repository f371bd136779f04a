import ConductCommand
import Foundation

let status = await ConductProgram.run(Array(CommandLine.arguments.dropFirst()))
// The libraries' own clean-up takes time, and is not safe while the transport's thread may be using them.
fflush(nil)
_exit(status)
