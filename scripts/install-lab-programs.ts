// The lab has no route out, so its tests cannot install a program on first use.
import { program } from "../test/support/programs.ts";

for (const name of ["etcd", "grpcurl", "kube-apiserver", "kubectl"] as const) program(name);
