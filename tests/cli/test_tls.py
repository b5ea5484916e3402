"""`--scheduler` with an address that needs certificates."""

import subprocess

import pytest
from distributed import LocalCluster, Security

RELU = "operators/Relu/v13/float32/basic"
SETTINGS = [f"DASK_DISTRIBUTED__COMM__TLS__{name}" for name in ("CA_FILE", "CLIENT__CERT", "CLIENT__KEY")]


@pytest.mark.slow
def test_a_cluster_behind_tls_runs_with_dasks_certificates_and_asks_for_them_without(cli):
    cert, key = str(cli.cwd / "cert.pem"), str(cli.cwd / "key.pem")
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*request, "-out", cert, "-keyout", key], check=True, capture_output=True)
    files = {f"tls_{role}_cert": cert for role in ("client", "scheduler", "worker")}
    files |= {f"tls_{role}_key": key for role in ("client", "scheduler", "worker")}
    security = Security(require_encryption=True, tls_ca_file=cert, **files)
    with LocalCluster(
        n_workers=1, protocol="tls", security=security, dashboard_address=None, host="127.0.0.1"
    ) as cluster:
        arguments = [RELU, "--runner", "reference", "--scheduler", cluster.scheduler_address]
        assert "needs certificates" in cli("run", *arguments, status=2).err
        cli.variables |= dict.fromkeys(SETTINGS, "missing.pem")
        assert "cannot be loaded" in cli("run", *arguments, status=2).err
        cli.variables |= dict(zip(SETTINGS, (cert, cert, key), strict=True))
        assert cli.run(*arguments)[RELU, "reference"].status == "pass"
