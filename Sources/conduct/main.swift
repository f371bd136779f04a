import CommandSupport
import ConductCommand

quit(await ConductProgram.run(Array(CommandLine.arguments.dropFirst())))
