# make [GPU=cuda|hip] [ARCH=sm_90|gfx90a|...] [PLANT_REGRESSION=1]
GPU ?= cuda
NVCC ?= nvcc
HIPCC ?= hipcc
FLAGS = -O3 -std=c++17 $(if $(PLANT_REGRESSION),-DPLANT_REGRESSION=$(PLANT_REGRESSION))

# Always rebuilt, since the result depends on the variables above.
.PHONY: registers clean

registers: registers.cu
ifeq ($(GPU),cuda)
	$(NVCC) $(FLAGS) $(if $(ARCH),-arch=$(ARCH)) -Xptxas -v -o $@ $< 2>ptxas.log || { cat ptxas.log >&2; exit 1; }
else ifeq ($(GPU),hip)
	rm -rf temps && mkdir temps
	cd temps && $(HIPCC) $(FLAGS) $(if $(ARCH),--offload-arch=$(ARCH)) -save-temps -o ../$@ -x hip ../$<
	cat temps/*amdgcn*.s >registers.s
	rm -rf temps
else
	$(error GPU must be cuda or hip)
endif

clean:
	rm -rf registers ptxas.log registers.s temps
