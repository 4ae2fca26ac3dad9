//! Machines that lack something: an OpenCL platform, memory, or a sound kernel cache.

use super::*;

#[test]
fn without_an_opencl_platform_the_cpu_works_and_nothing_claims_otherwise() {
    let folder = Folder::with(&easy());
    std::fs::create_dir(folder.path("vendors")).unwrap();
    let run = |arguments, code| {
        let mut command = folder.command(arguments);
        command.env("OCL_ICD_VENDORS", folder.path("vendors")).env_remove("OCL_ICD_FILENAMES").exits(code)
    };
    let device = &run("solve a.mtx --json", 0).json()["device"];
    assert!(device["kind"] == "cpu" && device["note"].is_string(), "{device}");
    for arguments in ["solve a.mtx --device gpu", "solve a.mtx --device opencl", "verify --device 0"] {
        assert_contains(&run(arguments, 3).err, &["OpenCL", "--device cpu"]);
    }
    for arguments in ["verify", "verify a.mtx", "solve a.mtx --verify"] {
        let printed = run(arguments, 1);
        assert_contains(&printed.err, &["no OpenCL kernel was checked"]);
        assert!(!printed.out.contains("PASS"), "{}", printed.out);
    }
    assert_contains(&run("benchmark a.mtx --repeat 1", 0).err, &["no OpenCL kernel was timed"]);
    assert_eq!(run("devices --json", 0).json()["opencl"], serde_json::json!([]));
    run("solve a.mtx -b b.mtx -o x.mtx", 0);
    run("verify a.mtx -b b.mtx --solution x.mtx", 0);
}

#[test]
fn a_named_device_that_is_too_small_exits_3_with_the_bytes() {
    let folder = Folder::with(&System::of(grid(60, 0.5)));
    let printed = folder.solve(On::OpenCl, "-o x.mtx").env("BELLSOLVE_DEVICE_MEMORY", "300000").exits(3);
    assert_contains(&printed.err, &["out of memory", "bytes needed", "300000 available"]);
    assert_eq!(folder.names(), ["a.mtx", "b.mtx"]);
}

#[test]
fn auto_takes_the_cpu_and_says_why_when_no_gpu_has_room() {
    let folder = Folder::new();
    let size = (1..).find(|&size| Device::worth_a_gpu(Model::Poisson.entries(size))).unwrap();
    folder.command(&format!("generate poisson --size {size} -o a.npz")).exits(0);
    let mut command = folder.command("solve a.npz --precond jacobi --tol 0.5 --json");
    let device = &command.env("BELLSOLVE_DEVICE_MEMORY", "1000000").exits(0).json()["device"];
    let has_gpu = On::OpenCl.open().info().kind == DeviceKind::Gpu;
    assert_eq!(device["kind"], "cpu");
    assert_contains(device["note"].as_str().unwrap(), &[if has_gpu { "out of memory" } else { "no GPU" }]);
}

#[test]
fn a_header_that_promises_more_than_memory_holds_is_refused() {
    let folder = Folder::new();
    folder.write("a.mtx", "%%MatrixMarket matrix coordinate real general\n1900000000 1900000000 3000000000\n1 1 1\n");
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -v 2000000 && exec \"$0\" solve a.mtx --threads 1"]).arg(binary());
    assert_contains(&limited.current_dir(folder.path("")).exits(2).err, &["a.mtx", "3000000000"]);
}

#[test]
fn a_damaged_or_unwritable_kernel_cache_costs_only_time() {
    let folder = Folder::with(&easy());
    let run = |threads, cache| {
        let mut command = folder.solve(On::OpenCl, &format!("--precond none -o - --threads {threads}"));
        command.env("BELLSOLVE_CACHE", folder.path(cache)).exits(0).out
    };
    // With one thread there are no helpers, so the cache holds only what this solve uses.
    let x_with = |cache| run(1, cache);
    let first = x_with("cache");
    easy().assert_solved_by(&values(&first), 1e-8);
    let stored: Vec<_> = std::fs::read_dir(folder.path("cache")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(stored.len() >= 3);
    assert_eq!(x_with("cache"), first);

    let damage = |(number, path)| {
        let mut bytes = std::fs::read(path).unwrap();
        let middle = bytes.len() / 2;
        match number % 3 {
            0 => bytes.clear(),
            1 => bytes.truncate(middle),
            _ => bytes[middle] ^= 0xff,
        }
        std::fs::write(path, &bytes).unwrap();
        bytes
    };
    let damaged: Vec<_> = stored.iter().enumerate().map(damage).collect();
    assert_eq!(x_with("cache"), first);
    assert!(stored.iter().zip(damaged).all(|(path, bytes)| std::fs::read(path).unwrap() != bytes), "not repaired");
    // Not even root can make a folder inside a file.
    assert_eq!(run(4, "a.mtx/cache"), first);
}

#[test]
fn several_mpi_ranks_are_refused() {
    let folder = Folder::with(&easy());
    assert_contains(&folder.solve(On::Cpu, "-o x.mtx").env("OMPI_COMM_WORLD_SIZE", "4").exits(2).err, &["4 MPI ranks"]);
    assert_eq!(folder.names(), ["a.mtx", "b.mtx"]);
    folder.solve(On::Cpu, "").env("OMPI_COMM_WORLD_SIZE", "1").exits(0);
}
