"""Small texts in each table format, and how the tests read them."""

import json
from pathlib import Path

from kernelwatch.ingest.readers import read_file

V1 = (
    "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,wave_size,"
    "sig,obj,DispatchNs,BeginNs,EndNs,CompleteNs,DurationNs\n"
    '0,"axpy(float*, int) [clone .kd]",2,1,0,77,77,1000,256,512,16,8,4,32,64,0x0,0x7f,900,1000,1600,1700,600\n'
    '1,"dot.kd",2,1,1,77,77,256,256,0,0,12,0,16,64,0x0,0x7f,1900,2000,4500,4600,2500\n'
)
V3 = (
    '"Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name",'
    '"Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","VGPR_Count",'
    '"Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z",'
    '"Grid_Size_X","Grid_Size_Y","Grid_Size_Z"\n'
    '"KERNEL_DISPATCH","Agent 2",1,3,77,1,9,"axpy(float*, int)",1,1000,1600,512,16,8,4,32,64,2,1,1000,8,1\n'
    '"KERNEL_DISPATCH","Agent 2",1,3,77,2,8,"dot",2,2000,4500,0,0,12,0,16,256,1,16,4294967040,1,32\n'
)
STATS_HEADER = "Name,Calls,TotalDurationNs,AverageNs,Percentage\n"
STATS = STATS_HEADER + '"dot.kd",1,2500,2500,80.645\n"axpy(float*, int) [clone .kd]",1,600,600,19.355\n'
NSYS = (
    "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"
    '80.6,2500,1,2500.0,2500.0,2500,2500,0.0,"axpy(float *, int)"\n'
    "19.4,600,1,600.0,600.0,600,600,0.0,dot(int)\n"
)
NSYS_TRACE = (
    "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),DymSMem (MB),"
    "Bytes (MB),Throughput (MBps),SrcMemKd,DstMemKd,Device,Ctx,Strm,Name\n"
    "0,90,1,None,None,None,None,None,None,None,None,None,2.097,1.0,Pageable,Device,Tesla T4 (1),1,7,"
    "[CUDA memcpy HtoD]\n"
    '100,2500,2,4,2,1,128,1,1,32,0.001,0.002,None,,None,None,Tesla T4 (1),1,7,"axpy(float *, int)"\n'
    "3000,600,3,1,1,1,64,1,1,16,0.000,0.000,None,,None,None,Tesla T4 (1),1,7,dot(int)\n"
)
NSYS_TEXT = """
 ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):

 Time (%)  Total Time (ns)  Instances         Name
 --------  ---------------  ---------  ------------------
     80.6            2,500          1  axpy(float *, int)
     19.4              600          1  dot(int)

"""
NSYS_JSON = json.dumps(
    [
        {"Time (%)": 80.6, "Total Time (us)": 2.5, "Instances": 1, "Name": "axpy(float *, int)"},
        {"Time (%)": 19.4, "Total Time (us)": "0,600", "Instances": 1, "Name": "dot(int)"},
    ],
    indent=2,
)
NCU = """==PROF== Connected to process 7 (/bin/app)
"ID","Process ID","Kernel Name","Block Size","Grid Size","CC","Metric Name","Metric Unit","Metric Value","Rule"
"0","7","axpy(float *, int)","(128, 1, 1)","(4, 2, 1)","9.0","Duration","usecond","2.50",
"0","7","axpy(float *, int)","(128, 1, 1)","(4, 2, 1)","9.0","Registers Per Thread","register/thread","32",
"1","7","dot(int)","(64, 1, 1)","(1, 1, 1)","9.0","Duration","ns","600"
"""
NCU_RAW = """"ID","Kernel Name","CC","device__attribute_display_name","gpu__time_duration.sum"
"","","","","ns"
"0","axpy(float *, int)","8.0","NVIDIA A100","2,500"
"1","dot(int)","8.0","NVIDIA A100","600"
"""
CSV_SAMPLES = {
    "v1": V1,
    "v3": V3,
    "stats": STATS,
    "nsys": NSYS,
    "trace": NSYS_TRACE,
    "ncu": NCU,
    "raw": NCU_RAW,
}
SAMPLES = {**CSV_SAMPLES, "text": NSYS_TEXT, "json": NSYS_JSON}
"""Each holds two launches, of 2,500 and 600 ns."""


def read(content, name="file.csv"):
    path = Path(name)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_file(path)


def kernels(trace):
    """(name, calls, total) for each launch or summary row."""
    launches = [(name, 1, time) for name, time in trace.launches.select("raw_name", "duration_ns").rows()]
    return launches + trace.summary.select("raw_name", "calls", "total_ns").rows()


def totals(trace):
    rows = kernels(trace)
    return sum(row[1] for row in rows), sum(row[2] for row in rows)
