"""Each format, written by a library that owns it. The keys are file names."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp


def _pyreadstat(kind, **settings):
    return lambda frame, path: getattr(pytest.importorskip("pyreadstat"), f"write_{kind}")(frame, path, **settings)


def _xlsx(frame, path):
    pytest.importorskip("xlsxwriter")
    frame.to_excel(path, index=False, engine="xlsxwriter")


def _for_r(frame):
    """rdata cannot write pandas' own type for text."""
    plain = frame.astype({name: object for name in frame if frame[name].dtype.kind not in "iuf"})
    return plain.set_axis(pd.Index(frame.columns, object), axis=1)


FRAME_WRITERS = {
    "x.sav": _pyreadstat("sav"),
    "x.zsav": _pyreadstat("sav", compress=True),
    "x.por": _pyreadstat("por"),
    "x.dta": _pyreadstat("dta"),
    "x.xpt": _pyreadstat("xport"),
    "x.xlsx": _xlsx,
    "x.rds": lambda frame, path: pytest.importorskip("rdata").write_rds(path, _for_r(frame)),
    "x.RData": lambda frame, path: pytest.importorskip("rdata").write_rda(path, {"x": _for_r(frame)}),
}


def _matlab_73(ones, path, sparse=False):
    """As MATLAB lays it out: a 512-byte header, and then HDF5 with the axes reversed."""
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
        if sparse:
            matrix = sp.csc_array(ones.astype(float))
            item = file.create_group("x")
            item.update({"data": matrix.data, "ir": matrix.indices.astype("u8"), "jc": matrix.indptr.astype("u8")})
            item.attrs["MATLAB_sparse"] = np.uint64(len(ones))
        else:
            item = file.create_dataset("x", data=ones.T.astype(np.uint8), compression="gzip")
        item.attrs["MATLAB_class"] = np.bytes_("double" if sparse else "logical")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def _stim(kind):
    def write(ones, path):
        size = {"num_detectors" if kind == "dets" else "num_measurements": ones.shape[1]}
        pytest.importorskip("stim").write_shot_data_file(data=ones.astype(bool), path=path, format=kind, **size)

    return write


_SHOTS = {"shot_bits": 11}
ARRAY_WRITERS = {
    "v5.mat": (lambda ones, path: scipy.io.savemat(path, {"x": ones.astype(bool)}, do_compression=True), {}),
    "v5-sparse.mat": (
        lambda ones, path: scipy.io.savemat(path, {"x": sp.csc_array(ones * 1.0)}, do_compression=True),
        {},
    ),
    "v73.mat": (_matlab_73, {}),
    "v73-sparse.mat": (lambda ones, path: _matlab_73(ones, path, sparse=True), {}),
    "sparse.npz": (lambda ones, path: sp.save_npz(path, sp.csr_array(ones)), {}),
    "x.mtx": (lambda ones, path: scipy.io.mmwrite(path, sp.coo_array(ones)), {}),
    "matrix.rds": (lambda ones, path: pytest.importorskip("rdata").write_rds(path, ones.astype(np.int32)), {}),
    **{f"x.{kind}": (_stim(kind), _SHOTS) for kind in ("b8", "r8", "ptb64", "hits", "dets")},
}
"""Each with the options that read it, if it has 11 columns."""


def write_vcf(records, path):
    """Each record is (chromosome, id, alternate alleles, calls)."""
    people = [f"p{at}" for at in range(len(records[0][3]))]
    lines = ["##fileformat=VCFv4.2", *(f"##contig=<ID={name}>" for name in dict.fromkeys(r[0] for r in records))]
    lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
    lines.append("\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *people]))
    for position, (chromosome, name, alleles, calls) in enumerate(records, 1):
        lines.append("\t".join([chromosome, str(position), name, "A", alleles, ".", "PASS", ".", "GT", *calls]))
    path.write_text("\n".join(lines) + "\n")
